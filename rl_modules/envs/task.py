"""A goal environment behind the one interface that the trainer uses."""

from typing import Any

import gymnasium
import numpy as np

from rl_modules.envs import catalog
from rl_modules.envs.probe import probe


class Task:
    """Owns a pool of copies of one environment, and answers for its rewards on any pair of goals."""

    def __init__(self, name: str, kwargs: dict[str, Any] | None = None) -> None:
        self.id = catalog.resolve(name)
        self.name = catalog.short_name(self.id)
        self.kwargs = kwargs or {}
        self.symmetry = catalog.symmetry(self.id)
        self._pool: list[gymnasium.Env] = []
        self._env = self.envs(1)[0]
        self.contract = probe(self._env, self.id)

    def envs(self, count: int) -> list[gymnasium.Env]:
        while len(self._pool) < count:
            self._pool.append(catalog.make(self.id, self.kwargs))
        return self._pool[:count]

    def reward(self, achieved: np.ndarray, goal: np.ndarray) -> np.ndarray:
        """Rewards [rows] for the goals achieved after each action."""
        compute_reward = self._env.get_wrapper_attr("compute_reward")
        if self.contract.rewards_in_batches:
            return np.asarray(compute_reward(achieved, goal, {}), np.float32)
        return np.array([compute_reward(*pair, {}) for pair in zip(achieved, goal, strict=True)], np.float32)

    def terminated(self, achieved: np.ndarray, goal: np.ndarray) -> np.ndarray:
        """Which steps end the episode under these goals, in a task that ends on success."""
        compute_terminated = self._env.get_wrapper_attr("compute_terminated")
        # Row by row: the mazes collapse a batch to one boolean.
        return np.array([compute_terminated(*pair, {}) for pair in zip(achieved, goal, strict=True)], bool)
