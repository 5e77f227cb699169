"""A batched simulator: points in a plane, each of which must reach its own goal within 50 steps."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space


class Points(VectorEnv):
    def __init__(self, copies: int = 1024) -> None:
        self.num_envs, self.metadata = copies, {"autoreset_mode": AutoresetMode.NEXT_STEP}
        plane = Box(-1, 1, (2,))
        self.single_observation_space = Dict(observation=plane, achieved_goal=plane, desired_goal=plane)
        self.single_action_space = plane
        self.observation_space = batch_space(self.single_observation_space, copies)
        self.action_space = batch_space(plane, copies)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, ...]:
        super().reset(seed=seed)
        self.places, self.goals = self.np_random.uniform(-1, 1, (2, self.num_envs, 2)).astype(np.float32)
        self.steps = 0
        return self._observation(), {}

    def step(self, actions: np.ndarray) -> tuple[Any, ...]:
        nowhere = np.zeros(self.num_envs, bool)
        if self.steps == 50:  # all episodes end together, so all begin again together
            return self.reset()[0], np.zeros(self.num_envs), nowhere, nowhere, {}
        self.places, self.steps = np.clip(self.places + 0.1 * actions, -1, 1), self.steps + 1
        reward = self.compute_reward(self.places, self.goals, {})
        return self._observation(), reward, nowhere, nowhere | (self.steps == 50), {"is_success": reward == 0}

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> np.ndarray:
        return (np.linalg.norm(achieved_goal - desired_goal, axis=-1) < 0.05) - 1.0

    def _observation(self) -> dict[str, np.ndarray]:
        return {"observation": self.places, "achieved_goal": self.places, "desired_goal": self.goals}
