"""A task without a goal, in the form of one whose goals have no columns. It is trained on its own reward."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rl_modules.envs.adapter import GOALS, own_leaves
from rl_modules.envs.flat_layout import has_images
from rl_modules.envs.goal_columns import GoalColumns, end_to_end, spans
from rl_modules.envs.info import SUCCESS_KEYS, intervention_in
from rl_modules.envs.vector import StepResult

_EPISODES, _STEPS = 12, 4
_GENTLE = 0.2  # of the range of actions, so that a cost of acting does not hide the distance in the reward
_CORRELATED = 0.8


class WithoutGoal(gymnasium.Wrapper):
    """`goal_columns` say how a saved policy reads the environment's own observation."""

    def __init__(self, env: gymnasium.Env, name: str) -> None:
        super().__init__(env)
        leaves = own_leaves(env.observation_space, name)
        width = sum(map(len, spans(leaves).values()))
        self.goal_columns = GoalColumns(leaves, list(range(width)), [[]], [])
        state, nothing = (spaces.Box(-np.inf, np.inf, (size,), np.float64) for size in (width, 0))
        self.observation_space = spaces.Dict(observation=state, achieved_goal=nothing, desired_goal=nothing)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self._observation(self.env.reset(seed=seed, options=options)[0]), {}

    def step(self, action: Any) -> StepResult:
        observation, reward, terminated, truncated, info = self.env.step(action)
        success = next(({SUCCESS_KEYS[0]: info[key]} for key in SUCCESS_KEYS if key in info), {})
        return self._observation(observation), reward, terminated, truncated, success | intervention_in(info)

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> np.ndarray:
        """No part of the reward follows a goal."""
        return np.zeros(np.shape(desired_goal)[:-1])

    def _observation(self, observation: Any) -> dict[str, np.ndarray]:
        flat = end_to_end(self.goal_columns.leaves, observation)
        return {"observation": flat} | dict.fromkeys(GOALS, flat[..., :0])


def seeming_goal(env: gymnasium.Env, columns: GoalColumns) -> str | None:
    """The flags that would use a goal which the observation seems to hold, by a few steps of some episodes.

    A goal stays fixed within an episode and changes between them. The reward may show which columns must reach it.
    """
    if has_images(columns.leaves):
        return None
    obs, rewards, episodes = _first_steps(env)
    first = obs[np.searchsorted(episodes, episodes)]
    is_fixed = (obs == first).all(0) & (np.ptp(obs, axis=0) > 0)
    names = {
        tuple(span[start:stop]): f"{key}:" * (len(columns.leaves) > 1) + f"{start}:{stop}"
        for key, span in spans(columns.leaves).items()
        for start in range(len(span))
        for stop in range(start + 2, min(start + 3, len(span)) + 1)
    }
    goals = [window for window in names if is_fixed[list(window)].all()]
    if not goals or len(obs) == _EPISODES:  # after single steps, every column seems fixed
        return None
    distances = {(names[window], "zero"): obs[:, window] for window in names if window not in goals}
    for goal in goals:
        for other in (window for window in names if len(window) == len(goal) and not set(window) & set(goal)):
            # Beside columns that never change, the fixed ones are an object at rest.
            achieved, desired = (other, goal) if np.ptp(obs[:, other], axis=0).any() else (goal, other)
            distances[names[achieved], names[desired]] = obs[:, achieved] - obs[:, desired]
    fits = {pair: _correlation(np.linalg.norm(gaps, axis=1), -rewards) for pair, gaps in distances.items()}
    best = max(fits, key=fits.__getitem__, default=None)
    pair = best if best and fits[best] > _CORRELATED else ("COLUMNS", names[max(goals, key=len)])
    return f"--achieved-goal {pair[0]} --desired-goal {pair[1]} --success-radius RADIUS"


def _first_steps(env: Any) -> tuple[np.ndarray, ...]:
    """The observations after them, their rewards, and the numbers of their episodes."""
    rng, low, high = np.random.default_rng(0), env.action_space.low, env.action_space.high
    steps = []
    for episode in range(_EPISODES):
        np.random.seed(episode)
        env.reset(seed=episode)
        for _ in range(_STEPS):
            action = (low + high) / 2 + _GENTLE * (high - low) * rng.uniform(-0.5, 0.5, len(low))
            seen, reward, terminated, truncated, _ = env.step(action.astype(low.dtype))
            steps.append((seen["observation"], np.asarray(reward, float).item(), episode))
            if terminated or truncated:
                break
    return tuple(map(np.array, zip(*steps, strict=True)))


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.corrcoef(one, other)[0, 1]) if np.ptp(one) > 0 and np.ptp(other) > 0 else 0.0
