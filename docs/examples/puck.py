"""A puck on ice that must be steered to a goal: all that a task needs in order to be trained on."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict


class Puck(gymnasium.Env):
    def __init__(self, radius: float = 0.15) -> None:
        self.radius = radius
        point, state = Box(-np.inf, np.inf, (2,), np.float64), Box(-np.inf, np.inf, (4,), np.float64)
        self.observation_space = Dict(observation=state, achieved_goal=point, desired_goal=point)
        self.action_space = Box(-2, 2, (2,), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        super().reset(seed=seed)  # draw from self.np_random alone, so that runs repeat
        self.position, self.goal = self.np_random.uniform(-1, 1, (2, 2))
        self.velocity = np.zeros(2)
        return self.observe(), {}

    def step(self, action: np.ndarray) -> tuple[dict, float, bool, bool, dict]:
        self.velocity = 0.5 * self.velocity + 0.05 * action
        self.position = self.position + self.velocity
        reward = float(self.compute_reward(self.position, self.goal, {}))
        return self.observe(), reward, False, False, {"is_success": reward == 0}

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: dict) -> np.ndarray:
        return (np.linalg.norm(achieved_goal - desired_goal, axis=-1) < self.radius) - 1.0

    def observe(self) -> dict:
        state = np.concatenate([self.position, self.velocity])
        return {"observation": state, "achieved_goal": self.position, "desired_goal": self.goal}


gymnasium.register("Puck-v0", Puck, max_episode_steps=25)
