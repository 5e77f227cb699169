"""Bit flipping (Andrychowicz et al. 2017): each action flips one bit, and only the exact goal is rewarded."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiBinary


class Bits(gymnasium.Env):
    def __init__(self, count: int) -> None:
        self.observation_space = Dict(achieved_goal=MultiBinary(count), desired_goal=MultiBinary(count))
        self.action_space, self.count = Discrete(count), count

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self.bits, self.goal = self.np_random.integers(2, size=(2, self.count), dtype=np.int8)
        return {"achieved_goal": self.bits, "desired_goal": self.goal}, {}

    def step(self, action: int) -> tuple[dict, float, bool, bool, dict]:
        self.bits = self.bits ^ (np.arange(self.count) == action)
        solved = bool(self.compute_terminated(self.bits, self.goal, {}))
        seen = {"achieved_goal": self.bits, "desired_goal": self.goal}
        return seen, solved - 1.0, solved, False, {"is_success": solved}

    def compute_terminated(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: dict) -> np.ndarray:
        return (achieved_goal == desired_goal).all(-1)

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: dict) -> np.ndarray:
        return self.compute_terminated(achieved_goal, desired_goal, info) - 1.0


for count in (6, 15, 40):
    gymnasium.register(f"Bits{count}-v0", Bits, max_episode_steps=count, kwargs={"count": count})
