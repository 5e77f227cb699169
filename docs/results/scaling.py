"""The costs in the scaling model, and its projection. Run it under `mpirun -np 2` on an idle machine."""

import json
import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from launch.cli import entry

if TYPE_CHECKING:
    from mpi_utils.world import World

RANKS = (1, 2, 4, 8, 16, 32, 64)
CASES = {
    "fast": "--env FetchPush",
    "reference": "--env FetchPush --preset reference",
    "large": "--env FetchPush --preset reference --episodes-per-cycle 64 --batch-size 4096",
}


def milliseconds(work: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        began = time.perf_counter()
        work()
        return 1e3 * (time.perf_counter() - began)

    return statistics.median([once() for _ in range(repeats)])


def main(world: "World", arguments: list[str]) -> None:
    import numpy as np
    import torch

    from launch.cli.train_flags import resolve
    from rl_modules.acting.rollout import play
    from rl_modules.builders.context import RunContext
    from rl_modules.builders.registry import registered_methods
    from rl_modules.engine.loop import Loop
    from rl_modules.settings.groups import Budget, Collection, OffPolicy

    def costs(flags: str, rows: int) -> tuple[float, float, float]:
        """Milliseconds of an update on this many rows, of an episode and of an allreduce, with both cores busy."""
        shorter = f"--batch-size {rows} --warmup-episodes 4 --episodes-per-cycle 2 --device cpu"
        plan = registered_methods()["ddpg"].build(RunContext(resolve(f"{flags} {shorter}".split()), alone))
        torch.set_num_threads(1)
        next(Loop(plan, alone, 1).run())
        (job,), source = plan.stages[-1].jobs, plan.stages[-1].source
        update = milliseconds(partial(job.run, 0), 5) / job.updates_per_cycle
        episode = milliseconds(partial(play, plan.task, source.behaviour, 0, "bench", range(2)), 5) / 2
        return update, episode, milliseconds(partial(world.sum_, np.zeros(len(job.update.gradient), np.float32)), 200)

    alone = world.alone()
    figures = {}
    for name, flags in CASES.items():
        if name != "large":  # which has the networks of the one before
            (small, episode, allreduce), (big, _, _) = costs(flags, 64), costs(flags, 256)
            row = (big - small) / 192
            fixed = small - 64 * row
        settings = resolve(flags.split())
        budget, episodes = settings[Budget], settings[Collection].episodes_per_cycle
        epochs, played = [], (settings[OffPolicy].episode_steps or 50) / 50
        for ranks in RANKS:
            overlaps = settings[OffPolicy].overlap and ranks > 1
            learners = min(ranks // 2 if overlaps else ranks, budget.batch_size // 64)
            update = fixed + row * budget.batch_size / learners + allreduce * math.ceil(math.log2(learners))
            collect = episode * played * math.ceil(episodes / (ranks - learners if overlaps else ranks))
            cycle = (max if overlaps else sum)([collect, budget.n_batches * update])
            epochs.append((budget.n_cycles * cycle + episode * math.ceil(budget.n_test_rollouts / ranks)) / 1e3)
        measured = {"fixed": fixed, "row": row, "episode": episode, "allreduce": allreduce}
        figures[name] = measured | dict(zip(map(str, RANKS), epochs, strict=True))
    if world.is_root:
        print(json.dumps(figures))


entry.run(main)
