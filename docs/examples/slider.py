"""Stands in for a physical machine: a carriage that must reach a mark on a table, and that keeps time by the clock.

python -m launch.train --env docs/examples/slider.py:Slider-v0 --robot true
"""

import time
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

REACH, PACE, RADIUS = 0.3, 0.03, 0.02  # metres, and metres in a step


class Slider(gymnasium.Env[Any, Any]):
    def __init__(self, hertz: float = 20) -> None:
        self.period, place = 1 / hertz, spaces.Box(-REACH, REACH, (2,), np.float64)
        self.observation_space = spaces.Dict(observation=place, achieved_goal=place, desired_goal=place)
        self.action_space = spaces.Box(-1, 1, (2,), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.place, self.mark = self.np_random.uniform(-REACH / 2, REACH / 2, (2, 2))
        self.due = time.perf_counter()
        return self.observe(), {}

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.place = (self.place + PACE * action).clip(-REACH, REACH)  # limits are the task's to enforce
        self.due += self.period
        time.sleep(max(self.due - time.perf_counter(), 0))
        return self.observe(), float(self.compute_reward(self.place, self.mark, {})), False, False, {}

    def observe(self) -> dict[str, np.ndarray]:
        return {"observation": self.place.copy(), "achieved_goal": self.place.copy(), "desired_goal": self.mark.copy()}

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> np.ndarray:
        return np.asarray((np.linalg.norm(achieved_goal - desired_goal, axis=-1) < RADIUS) - 1.0)


gymnasium.register("Slider-v0", Slider, max_episode_steps=30)
