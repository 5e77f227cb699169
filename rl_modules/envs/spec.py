"""What a task is: its columns, its actions and any goal. All of it is read off the task without an action."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

from her_modules.episodes import OBSERVATION_KEYS, Sizes
from mpi_utils.errors import BadInput
from rl_modules.envs.adapter import action_shape, first_choice
from rl_modules.envs.batched import Batched
from rl_modules.envs.functions import time_limit
from rl_modules.envs.reward_probe import Unusable
from rl_modules.envs.time_limit import MOST_STEPS

GOAL_KEYS = tuple(OBSERVATION_KEYS.values())


@dataclass(frozen=True)
class ActionSpace:
    """A vector of actions within bounds."""

    low: np.ndarray
    high: np.ndarray
    shape: list[int] | None = None  # in which the task itself takes them, if that is not a vector
    # For discrete actions, the number of the first. The vector then holds a score for each, and the highest is taken.
    first_choice: int | None = None

    @property
    def is_discrete(self) -> bool:
        return self.first_choice is not None

    @property
    def idle(self) -> np.ndarray:
        """The action that is nearest to doing nothing."""
        return np.clip(0, self.low, self.high)

    def as_vector(self, own_action: Any) -> np.ndarray:
        """An action in the form that the task itself takes, as one of these vectors. It is clipped to the bounds."""
        values = np.array(own_action, np.float32).ravel()
        if self.first_choice is not None and len(values) == 1:
            return np.asarray(np.arange(len(self.low)) == values - self.first_choice, np.float32)
        if len(values) != len(self.low):
            raise BadInput(f"{own_action!r} is not an action of the task, which has {len(self.low)} values.")
        return values.clip(self.low, self.high)


@dataclass(frozen=True)
class Goal:
    """Where the observation holds the achieved goal, if it does. The task may declare that, or probing find it."""

    declared_columns: list[int] | None = None  # with these, neither data nor a policy's user need give an achieved goal
    found_columns: slice | None = None
    found_at_reset: slice | None = None  # by the first observation alone, as runs without `whole_observation` go


@dataclass(frozen=True)
class TaskSpec:
    """The data model of a task, from which rollouts, replay and networks take their shapes.

    Attributes:
        columns: The width of each column that is stored for a step, by name. Probing adds `outcome`, which holds the
            step's reward, and `info`, if compute_reward reads any. A robot has `demonstrated` too.
        goal: None for a task without one. Its two goal columns then have a width of 0.
        time_limit: The environment's steps in an episode.
        repeat: The steps that each action is held for.
        keeps_own_clock: Whether the task declares no time limit, and truncates episodes by itself.
        batch_size: The copies of a batched simulator, which are reset together. 0 for any other task.
    """

    columns: Mapping[str, int]
    actions: ActionSpace
    goal: Goal | None
    time_limit: int
    repeat: int = 1
    keeps_own_clock: bool = False
    batch_size: int = 0

    @property
    def horizon(self) -> int:
        """The actions in an episode."""
        return -(-self.time_limit // self.repeat)

    @property
    def achieved_columns(self) -> list[int] | slice | None:
        """Those of the observation that hold the achieved goal, as declared or else as found."""
        return (self.goal.declared_columns or self.goal.found_columns) if self.goal else None

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.columns["obs"], self.columns["goal"], self.columns["action"])

    def with_columns(self, **widths: int) -> "TaskSpec":
        """The same with these columns too, apart from any of width 0."""
        return replace(self, columns={**self.columns, **{name: width for name, width in widths.items() if width}})


def declared_spec(env: gymnasium.Env, repeat: int, achieved_columns: list[int] | None) -> TaskSpec:
    """From the task's spaces and wrappers alone. Without a declared limit, episodes last until the task ends them."""
    seen, limit = env.observation_space, time_limit(env)
    if not (isinstance(seen, Dict) and all(key in seen.spaces for key in GOAL_KEYS)):
        raise Unusable(
            "its observation has only one of achieved_goal and desired_goal. Add the other, or name both goals with "
            "--achieved-goal, --desired-goal and --success-radius"
        )
    columns, actions = _goal_columns(seen), _action_space(env)
    goal = Goal(achieved_columns) if columns["goal"] else None
    columns["action"], copies = len(actions.low), env.unwrapped.copies if isinstance(env.unwrapped, Batched) else 0
    return TaskSpec(columns, actions, goal, limit or MOST_STEPS, repeat, not limit, copies)


def _goal_columns(seen: Any) -> dict[str, int]:
    if not all(_is_vector(seen[key]) for key in GOAL_KEYS):
        raise Unusable("its observation is not three flat vectors. Build it with Task, which flattens them")
    widths = {name: int(seen[key].shape[0]) for name, key in OBSERVATION_KEYS.items()}
    if (achieved := widths["achieved"]) != widths["goal"]:
        raise Unusable(
            f"its achieved goal has {achieved} values and its desired goal {widths['goal']}. Make them alike"
        )
    return widths


def _action_space(env: gymnasium.Env) -> ActionSpace:
    actions: Any = env.action_space
    if not (_is_vector(actions) and actions.dtype.kind == "f"):
        raise Unusable(
            f"its actions are {actions}, which is neither Discrete nor a bounded continuous vector. "
            "Map one of those onto them in an ActionWrapper"
        )
    if not actions.is_bounded():
        raise Unusable(
            "its actions are not a bounded continuous vector. "
            """Give bounds with --env-kwargs '{"action_bounds": [-1, 1]}'"""
        )
    if (actions.low == actions.high).any():
        raise Unusable("one of its actions has equal bounds. Leave that one out in an ActionWrapper")
    low, high = actions.low.astype(np.float32), actions.high.astype(np.float32)
    return ActionSpace(low, high, action_shape(env), first_choice(env))


def _is_vector(space: Any) -> bool:
    return isinstance(space, Box) and len(space.shape) == 1
