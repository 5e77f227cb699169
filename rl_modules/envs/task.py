"""A goal environment behind the one interface that the trainer uses."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from mpi_utils.errors import BadInput
from rl_modules.envs import catalog, lean_fetch
from rl_modules.envs.entities import Entities
from rl_modules.envs.functions import function_named
from rl_modules.envs.probe import probe
from rl_modules.envs.tasks.tabletop.env import Tabletop
from rl_modules.envs.tasks.tabletop.mirrors import table_symmetry
from rl_modules.envs.vector import OneByOne, VectorEnv

if TYPE_CHECKING:
    from rl_modules.perception.encoder import Encoder


class Task:
    """Owns a pool of copies of one environment, and answers for its rewards on any pair of goals.

    `info` is [rows, width] in the layout of `contract.info`. It may be left out where the reward reads none.
    """

    def __init__(self, name: str, kwargs: dict[str, Any] | None = None, encoder: "Encoder | None" = None) -> None:
        self.id = catalog.resolve(name)
        self.name = catalog.short_name(self.id)
        self.kwargs, self.encoder = kwargs or {}, encoder
        self.symmetry = catalog.symmetry(self.id)
        self.repeat = catalog.action_repeat(self.kwargs)
        self._pool: list[gymnasium.Env] = []
        self._world: int | None = None
        self._env = self.envs(1)[0]
        # A task whose arguments name a world stays in it.
        self.worlds: int = 1 if "world" in self.kwargs else getattr(self._env.unwrapped, "worlds", 1)
        # A table is stepped and mirrored without its wrappers, so one that a function has wrapped does not count.
        inner = self._env.unwrapped
        self.table = inner if isinstance(inner, Tabletop) and not function_named(self.id) else None
        if self.table and self.table.scene.is_symmetric and not encoder:
            rows = self.table.rows
            self.symmetry = table_symmetry(rows.slots + 1, rows.slots, rows.layout.features)
        self.entities: Entities | None = getattr(self._env.unwrapped, "entities", None)
        # Noise and video go through a wrapper or an environment of each episode's own.
        is_plain = not {catalog.NOISE, "render_mode"} & self.kwargs.keys()
        self.steps_in_batches = bool(self.table) and is_plain
        self._is_lean = self.id in lean_fetch.TASKS and is_plain
        contract = probe(self._env, self.id)
        self.time_limit = contract.horizon  # in the environment's steps
        self.contract = replace(contract, horizon=-(-contract.horizon // self.repeat))

    def envs(self, count: int) -> list[gymnasium.Env]:
        while len(self._pool) < count:
            env = catalog.make(self.id, self.kwargs)
            if any(env.unwrapped is other.unwrapped for other in self._pool):
                raise BadInput(f"'{self.id}' returned the same environment twice. It must build a new one each time.")
            if self.encoder:
                if not isinstance(env.unwrapped, Tabletop) or function_named(self.id):
                    raise BadInput(f"'{self.id}' has no cameras for an encoder. The table tasks do: docs/ecrl.md.")
                env.unwrapped.see_through(self.encoder)
            self._pool.append(env)
        if self._world is not None:
            for env in self._pool:
                env.set_wrapper_attr("world", self._world)
        return self._pool[:count]

    def enter(self, world: int) -> None:
        """Later episodes are in this world, if the task changes at all."""
        self._world = world if self.worlds > 1 else None

    def batch(self, count: int, stock: bool = False) -> VectorEnv:
        """With `stock`, a task that is not our own is stepped by nothing but its own code."""
        if self._is_lean and count and not stock:
            return lean_fetch.LeanFetch(self.envs(count), self.time_limit)
        if self.table and self.steps_in_batches and count:
            return self.table.batch(self.time_limit)
        return OneByOne(self.envs(count))

    def goal_scores(self, achieved: np.ndarray, goal: np.ndarray) -> dict[str, np.ndarray]:
        """The task's own metrics [rows] for the last steps of episodes, if it has any."""
        return self.table.rows.scores(achieved, goal) if self.table else {}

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
