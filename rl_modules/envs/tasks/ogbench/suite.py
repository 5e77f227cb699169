"""What this suite declares about its tasks."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from rl_modules.envs.suite import Benchmark, Expert, Suite, Trajectory
from rl_modules.envs.tasks.ogbench.arm_data import ArmCollector
from rl_modules.envs.tasks.ogbench.datasets import DATASETS, DIRECTIONAL_ANT
from rl_modules.envs.tasks.ogbench.maze_data import AntCollector, PointCollector


class OGBenchTasks(Suite):
    tasks = {name: ("env:OGBench", each.time_limit, {"dataset": name}) for name, each in DATASETS.items()} | {
        DIRECTIONAL_ANT: ("directional_ant:DirectionalAnt", 1000, {})
    }

    @property
    def has_goals(self) -> bool:
        return False

    def labels(self, env_id: str) -> tuple[str, ...]:
        if not (data := DATASETS.get(env_id)):
            return ()
        return "ogbench", "maze" if data.is_maze else "arm", data.kind, data.family, data.size

    def achieved_columns(self, env: Any) -> list[int] | None:
        return getattr(env, "achieved_columns", None)

    def walls(self, env: Any) -> np.ndarray | None:
        return cast(np.ndarray | None, getattr(env, "maze_walls", None))

    def benchmark(self, env_id: str) -> Benchmark | None:
        return DATASETS.get(env_id)

    def data_player(self, env_id: str, expert: Expert | None) -> Callable[[np.random.Generator], Trajectory]:
        dataset = DATASETS[env_id]
        if not dataset.is_maze:
            return ArmCollector(dataset).play
        return (AntCollector(dataset, expert) if expert else PointCollector(dataset)).play
