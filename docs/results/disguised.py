"""Fetch's tasks as a stranger might have written them: another id, shuffled columns, and other units.

Goals are in millimetres, and each column of the observation has a unit of its own.
"""

from typing import Any

import gymnasium
import gymnasium_robotics  # noqa: F401
import numpy as np
from gymnasium import spaces

_MILLIMETRES = 1000.0


class Disguised(gymnasium.Env):
    def __init__(self, task: str, shuffle: int) -> None:
        self._env, rng = gymnasium.make(task, disable_env_checker=True).unwrapped, np.random.default_rng(shuffle)
        self._columns, self._axes, self._actions = (rng.permutation(width) for width in (25, 3, 4))
        self._units = rng.choice([1.0, 10.0, 100.0, 1000.0], 25)
        widths = {"observation": 25, "achieved_goal": 3, "desired_goal": 3}
        self.observation_space = spaces.Dict(
            {key: spaces.Box(-np.inf, np.inf, (n,), float) for key, n in widths.items()}
        )
        self.action_space = self._env.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, ...]:
        return self._observe(self._env.reset(seed=seed)[0]), {}

    def step(self, action: np.ndarray) -> tuple[Any, ...]:
        seen, *rest = self._env.step(action[self._actions])
        return self._observe(seen), *rest

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> np.ndarray:
        return (np.linalg.norm(achieved_goal - desired_goal, axis=-1) <= 50) - 1.0

    def _observe(self, seen: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        goals = {key: _MILLIMETRES * seen[key][self._axes] for key in ("achieved_goal", "desired_goal")}
        return goals | {"observation": self._units * seen["observation"][self._columns]}


for name, task, shuffle in (("Shove-v0", "FetchPush-v4", 1), ("Carry-v0", "FetchPickAndPlace-v4", 2)):
    gymnasium.register(name, Disguised, max_episode_steps=50, kwargs={"task": task, "shuffle": shuffle})
