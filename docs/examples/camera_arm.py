"""Reacher, seen only through a 64x64 camera above it. The actions set the speeds of its two joints."""

from typing import Any

import gymnasium
import mujoco
import numpy as np
from gymnasium.envs.mujoco.reacher_v5 import ReacherEnv

FROM_ABOVE = {"distance": 0.65, "elevation": -90.0, "lookat": np.zeros(3)}


class CameraArm(ReacherEnv):
    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(render_mode="rgb_array", width=64, height=64, default_camera_config=FROM_ABOVE)
        self.observation_space = gymnasium.spaces.Box(0, 255, (64, 64, 3), np.uint8)
        self.model.vis.quality.shadowsize, self.model.mat_reflectance = 0, 0  # these are slow to draw without a GPU

    def step(self, action: np.ndarray) -> tuple[Any, ...]:
        self.data.qpos[:2] = np.clip(self.data.qpos[:2] + 0.3 * action, [-np.inf, -3], [np.inf, 3])
        mujoco.mj_forward(self.model, self.data)
        distance = np.linalg.norm(self.get_body_com("fingertip") - self.get_body_com("target"))
        return self._get_obs(), -10 * distance, False, False, {"is_success": distance < 0.03}

    def _get_obs(self) -> np.ndarray:
        return self.render().copy()


gymnasium.register("CameraArm-v0", CameraArm, max_episode_steps=50)
