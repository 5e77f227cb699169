"""The task on which the expert of OGBench's ant data is trained."""

import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from mpi_utils.errors import require_extra
from rl_modules.envs.tasks.ogbench.datasets import DIRECTIONAL_ANT

_STEPS_IN_A_DIRECTION = 100


def random_direction(rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(-np.pi, np.pi)
    return np.array([np.cos(angle), np.sin(angle)])


class DirectionalAnt(gymnasium.Wrapper[Any, Any, Any, Any]):
    """OGBench's ant on an open floor, paid for each metre that it moves in the direction that ends its observation.

    OGBench's own wrapper does the same, but draws the directions without the episode's seed.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        require_extra("ogbench", DIRECTIONAL_ANT, "ogbench")
        with warnings.catch_warnings(action="ignore"):  # of there being no display
            from ogbench.online_locomotion.ant import AntEnv
        self._ant = AntEnv(render_mode=render_mode)
        super().__init__(self._ant)
        self.observation_space = spaces.Box(-np.inf, np.inf, (self._ant.observation_space.shape[0] + 2,), np.float64)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        body, _ = self.env.reset(seed=seed, options=options)
        self._steps, self._direction = 0, random_direction(self.np_random)
        return np.concatenate([body, self._direction]), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        before = self._ant.data.qpos[:2].copy()
        body, _, has_fallen, _, _ = self.env.step(action)
        reward = float((self._ant.data.qpos[:2] - before) @ self._direction)
        self._steps += 1
        if self._steps % _STEPS_IN_A_DIRECTION == 0:
            self._direction = random_direction(self.np_random)
        return np.concatenate([body, self._direction]), reward, bool(has_fallen), False, {}
