"""Makes a goal task of any other, given where its observation holds the achieved and the desired goal."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from mpi_utils.errors import BadInput
from rl_modules.envs.adapter import own_leaves
from rl_modules.envs.flat_layout import Leaf
from rl_modules.envs.goal_columns import ZERO, GoalColumns, Terms, end_to_end, spans, terms_of, total
from rl_modules.envs.info import intervention_in
from rl_modules.envs.projected import OWN_REWARD
from rl_modules.envs.stale_columns import stale_columns
from rl_modules.envs.vector import Observation, StepResult

Selection = str | int | slice | Sequence[int] | Callable[[Any], Any]
_Read = Terms | Callable[[Any], Any]
_RESETS = 32
# By a task's class and its first observation. A run builds many copies, and a reset can be slow.
_found_stale: dict[tuple[type, bytes], set[int]] = {}


def as_goal_task(env: gymnasium.Env, achieved: Selection, desired: Selection, radius: float) -> gymnasium.Env:
    """The environment as a goal task, which pays 0 within `radius` of the goal and otherwise -1.

    `achieved` and `desired` are columns of the observation, in the form of --achieved-goal or as a slice or a list,
    or else functions of the observation. It resets the environment, to find the columns that follow the goal.
    """
    return GoalTask(env, achieved, desired, radius)


class GoalTask(gymnasium.Wrapper):
    """The columns that follow the goal are left out of `observation`. The environment's own reward is only reported.

    Attributes:
        goal_columns: How a saved policy reads the environment's own observation. None if a goal is a function.
        left_out: The names of the columns that follow the goal.
    """

    goal_columns: GoalColumns | None
    left_out: list[str]

    def __init__(
        self, env: gymnasium.Env, achieved: Selection, desired: Selection, radius: float, may_reset: bool = True
    ) -> None:
        """Without `may_reset`, the goals must be columns, and only those of the desired goal are left out."""
        super().__init__(env)
        if not (isinstance(radius, Real) and 0 < radius < math.inf):
            raise BadInput(f"the success radius must be a number above 0, not {radius!r}.")
        self._radius: float = float(radius)
        self._leaves: list[Leaf] = own_leaves(
            env.observation_space, env.spec.id if env.spec else type(env.unwrapped).__name__
        )
        self._achieved: _Read = self._read(achieved, "achieved goal")
        self._desired: _Read = self._read(desired, "desired goal")
        if not self._achieved or self._achieved == self._desired:
            raise BadInput(f"the achieved goal needs columns of its own, and cannot be {achieved!r}.")
        flat, at, goal = self._first(0) if may_reset else self._parts(env.observation_space.sample())
        if len(at) != len(goal):
            raise BadInput(f"the achieved goal has {len(at)} values and the desired goal {len(goal)}. Make them alike.")
        own, named = (
            each[0] if isinstance(each, list) and len(each) == 1 else [] for each in (self._achieved, self._desired)
        )
        key = (type(env.unwrapped), np.hstack([flat, at, goal]).tobytes())
        if may_reset and key not in _found_stale:
            flats, starts, goals = map(np.array, zip(*map(self._first, range(_RESETS)), strict=True))
            _found_stale[key] = stale_columns(flats, starts, goals, own)
        stale = _found_stale.get(key, set()) | (set(named) - set(own))
        self._kept: list[int] = [column for column in range(len(flat)) if column not in stale]
        if not self._kept:
            raise BadInput("every column of the observation follows the desired goal, so none tells the task's state.")
        self.left_out = [
            str(number) if len(self._leaves) == 1 else f"{name}:{number}"
            for name, columns in spans(self._leaves).items()
            for number, column in enumerate(columns)
            if column in stale
        ]
        self.goal_columns = None
        if not (callable(self._achieved) or callable(self._desired)):
            self.goal_columns = GoalColumns(self._leaves, self._kept, self._achieved, self._desired)
        state, point = (spaces.Box(-np.inf, np.inf, (len(each),), np.float64) for each in (self._kept, goal))
        self.observation_space = spaces.Dict(observation=state, achieved_goal=point, desired_goal=point)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self._observation(self.env.reset(seed=seed, options=options)[0]), {}

    def step(self, action: Any) -> StepResult:
        observation, own_reward, terminated, truncated, own_info = self.env.step(action)
        seen = self._observation(observation)
        reward = self.compute_reward(seen["achieved_goal"], seen["desired_goal"], {})[()]
        info = {"is_success": reward == 0, OWN_REWARD: np.asarray(own_reward, float).reshape(reward.shape)[()]}
        info |= intervention_in(own_info)
        # Under a hindsight goal, an episode that ended at its own goal would have gone on.
        arrived = np.logical_and(terminated, reward == 0)
        return seen, reward, np.logical_xor(terminated, arrived), np.logical_or(truncated, arrived), info

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> np.ndarray:
        return np.asarray((np.linalg.norm(achieved_goal - desired_goal, axis=-1) <= self._radius) - 1.0)

    def compute_terminated(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> np.ndarray:
        """Never. It stands in front of any that the environment has for goals of its own."""
        return np.zeros(np.shape(desired_goal)[:-1], bool)

    def _read(self, chosen: Selection, what: str) -> _Read:
        if callable(chosen):
            return chosen
        if isinstance(chosen, slice):
            chosen = range(sum(map(len, spans(self._leaves).values())))[chosen]
        written = chosen.strip() if isinstance(chosen, str) else ",".join(map(str, np.ravel(chosen)))
        return [] if written == ZERO and ZERO not in spans(self._leaves) else terms_of(written, self._leaves, what)

    def _parts(self, observation: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """All columns, the achieved goal and the desired one."""
        flat = end_to_end(self._leaves, observation)
        achieved, desired = (
            np.array(each(observation), float).reshape(*flat.shape[:-1], -1) if callable(each) else total(flat, each)
            for each in (self._achieved, self._desired)
        )
        return flat, achieved, desired if self._desired else np.zeros_like(achieved)

    def _observation(self, observation: Any) -> Observation:
        flat, achieved, desired = self._parts(observation)
        return {"observation": flat[..., self._kept], "achieved_goal": achieved, "desired_goal": desired}

    def _first(self, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._parts(self.env.reset(seed=seed)[0])
