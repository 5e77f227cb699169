"""Time to solve on all ranks, and where it goes."""

import statistics
import time
from typing import Any

from launch.cli.train_flags import resolve
from mpi_utils.errors import BadInput
from mpi_utils.world import World
from rl_modules.engine.budget import Budget
from rl_modules.engine.cycles import PHASES
from rl_modules.engine.loop import Loop
from rl_modules.run.context import RunContext
from rl_modules.run.options import Experiment
from rl_modules.run.registry import build_plan

_PHASES = [phase for phase in PHASES if phase != "save"]  # the benchmark writes no files


def measure(world: World, experiment: list[str], solved_at: float) -> dict[str, Any]:
    began = time.perf_counter()
    settings = resolve(experiment)
    plan = build_plan(RunContext(settings, world))
    if plan.scores_itself:
        raise BadInput(f"--method {settings[Experiment].method} has no task to solve. Leave out --solve.")
    budget = settings[Budget]
    loop = Loop(plan, world, budget.n_test_rollouts, aim=solved_at if budget.short_tests else None)
    curve, progress = [], loop.progress
    for scores in filter(None, loop.run()):
        seconds, success = time.perf_counter() - began, scores["Test/success_rate"]
        curve.append({"seconds": seconds, "env_steps": progress.env_steps, "success_rate": success})
        if success >= solved_at:
            break
    by_rank = world.gather_all(loop.seconds)
    return {
        "ranks": world.size,
        "solved": success >= solved_at,
        "success_rate": success,
        "seconds": seconds,
        "env_steps": progress.env_steps,
        "updates": progress.updates,
        "env_steps_per_second": progress.env_steps / seconds,
        "update_ms": 1e3 * loop.seconds["learn"] / progress.updates,
        "shares": {phase: statistics.mean(rank[phase] for rank in by_rank) / seconds for phase in _PHASES},
        "curve": curve,
    }


def describe(figures: dict[str, Any]) -> str:
    outcome = "solved" if figures["solved"] else "not solved within the default budget"
    return (
        f"\nWhole run on {figures['ranks']} rank(s), imports aside\n"
        f"{outcome}: success {figures['success_rate']:.2f} after {figures['seconds']:.0f} s, "
        f"{figures['env_steps']:,} env steps and {figures['updates']:,} updates\n"
        f"{figures['env_steps_per_second']:.0f} env steps/s overall, {figures['update_ms']:.2f} ms per update\n"
        + ", ".join(f"{phase} {share:.0%}" for phase, share in figures["shares"].items())
    )
