"""Tasks as a stranger might have written them: another id, shuffled columns and motors, and other units.

Goals are in millimetres, and each column of the observation has a unit of its own.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

import rl_modules.envs.catalog  # noqa: F401

_MILLIMETRES = 1000.0
_GOALS = ("achieved_goal", "desired_goal")


class Disguised(gymnasium.Env):
    def __init__(self, task: str, shuffle: int) -> None:
        self._env: Any = gymnasium.make(task, disable_env_checker=True).unwrapped
        rng, stock = np.random.default_rng(shuffle), self._env.observation_space
        self.action_space = self._env.action_space
        self._columns, self._axes, self._motors = (
            rng.permutation(space.shape[0])
            for space in (stock["observation"], stock["desired_goal"], self.action_space)
        )
        self._units = rng.choice([1.0, 10.0, 100.0, 1000.0], len(self._columns))
        self.observation_space = spaces.Dict(
            {key: spaces.Box(-np.inf, np.inf, space.shape, float) for key, space in stock.items()}
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, ...]:
        return self._observe(self._env.reset(seed=seed)[0]), {}

    def step(self, action: np.ndarray) -> tuple[Any, ...]:
        seen, *rest = self._env.step(action[self._motors])
        return self._observe(seen), *rest

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> Any:
        goals = (goal[..., self._axes.argsort()] / _MILLIMETRES for goal in (achieved_goal, desired_goal))
        return self._env.compute_reward(*goals, info)

    def _observe(self, seen: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        goals = {key: _MILLIMETRES * seen[key][self._axes] for key in _GOALS}
        return goals | {"observation": self._units * seen["observation"][self._columns]}


_TASKS = {"Shove-v0": "FetchPush-v4", "Carry-v0": "FetchPickAndPlace-v4"}
_TASKS |= {f"Other-{kind}-v0": f"MetaWorld/{kind}-v3" for kind in ("push", "drawer-open", "hammer")}
for shuffle, (name, task) in enumerate(_TASKS.items(), 1):
    limit = gymnasium.spec(task).max_episode_steps
    gymnasium.register(name, Disguised, max_episode_steps=limit, kwargs={"task": task, "shuffle": shuffle})
