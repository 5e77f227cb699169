"""A goal environment behind the one interface that the trainer uses."""

from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from rl_modules.envs import catalog
from rl_modules.envs.probe import probe


class Task:
    """Owns a pool of copies of one environment, and answers for its rewards on any pair of goals.

    `info` is [rows, width] in the contract's layout. It may be left out where the reward reads none.
    """

    def __init__(self, name: str, kwargs: dict[str, Any] | None = None) -> None:
        self.id = catalog.resolve(name)
        self.name = catalog.short_name(self.id)
        self.kwargs = kwargs or {}
        self.symmetry = catalog.symmetry(self.id)
        self.repeat = catalog.action_repeat(self.kwargs)
        self._pool: list[gymnasium.Env] = []
        self._env = self.envs(1)[0]
        contract = probe(self._env, self.id)
        self.time_limit = contract.horizon  # in the environment's steps
        self.contract = replace(contract, horizon=-(-contract.horizon // self.repeat))

    def envs(self, count: int) -> list[gymnasium.Env]:
        while len(self._pool) < count:
            self._pool.append(catalog.make(self.id, self.kwargs))
        return self._pool[:count]

    def reward(self, achieved: np.ndarray, goal: np.ndarray, info: np.ndarray | None = None) -> np.ndarray:
        """Rewards [rows] for the goals achieved after each action."""
        info = self._or_absent(info, len(goal))
        if self.contract.rewards_in_batches and not (np.isnan(info).any() and not np.isnan(info).all()):
            compute_reward = self._env.get_wrapper_attr("compute_reward")
            return np.asarray(compute_reward(achieved, goal, self.contract.info.unpack(info)), np.float32)
        return np.array(self._by_rows("compute_reward", achieved, goal, info), np.float32)

    def rewarded(self, achieved: np.ndarray, goal: np.ndarray, info: np.ndarray | None = None) -> np.ndarray:
        """Which steps succeed, in a task whose reward has two values."""
        return self.reward(achieved, goal, info) > np.mean(self.contract.reward_bounds)

    def terminated(self, achieved: np.ndarray, goal: np.ndarray, info: np.ndarray | None = None) -> np.ndarray:
        """Which steps end the episode under these goals, in a task that ends on success."""
        if self.contract.ends_with_best_reward:
            return self.rewarded(achieved, goal, info)
        # The mazes collapse a batch to one boolean.
        return np.array(self._by_rows("compute_terminated", achieved, goal, self._or_absent(info, len(goal))), bool)

    def _or_absent(self, info: np.ndarray | None, rows: int) -> np.ndarray:
        return np.full((rows, self.contract.info.width), np.nan) if info is None else info

    def _by_rows(self, name: str, achieved: np.ndarray, goal: np.ndarray, info: np.ndarray) -> list[Any]:
        function, unpack = self._env.get_wrapper_attr(name), self.contract.info.unpack
        return [function(*pair, unpack(entries)) for *pair, entries in zip(achieved, goal, info, strict=True)]
