"""Runs the loop for a user: resumes it, saves it, pauses it and finishes it."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

from her_modules import old_names
from mpi_utils.atomic import writing
from mpi_utils.errors import Paused
from mpi_utils.pause import STARTED, Pause
from rl_modules.acting.behaviours import idle
from rl_modules.acting.evaluation import beside_doing_nothing, evaluate
from rl_modules.builders.context import RunContext
from rl_modules.builders.registry import build_plan
from rl_modules.engine.checkpoint import Checkpoints
from rl_modules.engine.loop import Loop
from rl_modules.run.banner import show_banner
from rl_modules.run.console import Console
from rl_modules.run.directory import RunDirectory
from rl_modules.run.files import CHECKPOINT
from rl_modules.run.outputs import Outputs
from rl_modules.run.provenance import simulator_warning, versions
from rl_modules.settings.groups import Budget, Experiment, Layout, Settings

if TYPE_CHECKING:
    from mpi_utils.world import World


class Trainer:
    shop = old_names.attribute("context")

    def __init__(self, settings: Settings, world: "World") -> None:
        self.settings, self.world, self.budget = settings, world, settings[Budget]
        world.waiting.stall_minutes = settings[Layout].stall_minutes
        self.console, self.pause = Console(world.is_root), Pause(world, settings[Layout].max_minutes)
        self.context = RunContext(settings, world, self.console, self.pause)
        self.plan = build_plan(self.context)
        aim = self.budget.stop_at_success if self.budget.short_tests else None
        self.loop = Loop(self.plan, world, self.budget.n_test_rollouts, self.budget.eval, aim)
        self.directory = RunDirectory(settings)
        self.checkpoints = Checkpoints(self.directory.path / CHECKPOINT, self.loop)
        self.outputs = Outputs(settings, self.plan, self.directory, self.console)
        self.history: list[dict[str, Any]] = []
        self._do_nothing: dict[str, float] = {}
        self._evaluation_seconds = 0.0  # so that a resumed launch leaves room for its first one
        self._earlier_seconds, self._last_save = 0.0, time.perf_counter()

    def run(self) -> None:
        self.world.on_root(self.directory.claim)
        with ExitStack() as on_exit:
            if self.world.is_root:
                on_exit.callback(self.directory.release)
                on_exit.callback(self.outputs.close)
            if self.world.on_root(self.directory.is_finished):
                if self.world.on_root(self.directory.has_moved_data):
                    self.checkpoints.restore(self.console.say)  # refuses if it is other data
                self.console.say(
                    f"{self.directory.path} is already finished. A larger --n-epochs extends it; "
                    "for a new run, change --seed or --run-dir."
                )
                return
            self._begin()
            self._train()
            by_rank, hurried = self.world.gather_all(self.loop.seconds), self.pause.cause() is not None
            if self.world.is_root:
                self.outputs.finish(self.history, by_rank, hurried)

    def _begin(self) -> None:
        world, task, installed = self.world, self.plan.task, versions()
        method = self.settings[Experiment].method
        self.plan.policy.origin = {"env": task.id, "env_kwargs": task.kwargs, "method": method, "versions": installed}
        saved = self.checkpoints.restore(self.console.say)
        if saved:
            self.history, self._do_nothing = saved["history"], saved["do_nothing"]
            self._earlier_seconds = saved["wall_seconds"]
        elif self.plan.start:
            world.together(self.plan.start)
        record = {"command": sys.argv[1:], "versions": installed, "mpi_library": world.library, "ranks": world.size}
        self._write(partial(self.directory.begin, record, self.history, resumes=saved is not None))
        show_banner(self.context, self.directory.path)
        if saved:
            progress = self.loop.progress
            self.console.say(f"resuming after epoch {progress.epoch}, at {progress.updates:,} updates")
            if warning := simulator_warning("this run", self.directory.earlier.get("versions", {})):
                self.console.say(warning)
        self._write(partial(self.outputs.begin, self.history))
        self.pause.start_timing(saved["evaluation_seconds"] if saved else 0.0)
        if not saved and not self.plan.score:
            with self.loop.phase("evaluate"):
                self._do_nothing = evaluate(task, idle(task.contract), world, self.budget.n_test_rollouts)
            self.pause.lap()
        self._evaluation_seconds = self.pause.longest_gap

    def _train(self) -> None:
        loop, save_seconds = self.loop, 60 * self.settings[Layout].save_minutes
        if self._is_done():
            return
        self.console.start_bar(self.plan.cycles, "cycle", loop.progress.cycles)
        for scores in loop.run():
            self.console.advance()
            scored = scores is not None and f"Test/{self.plan.headline}" in scores
            if scores and scored:
                self.history.append(self._row(scores))
            cause = None if self._is_done() else self.pause.cause()
            overdue = self.world.on_root(lambda: time.perf_counter() - self._last_save >= save_seconds)
            # The checkpoint comes first, so the other files never show what a resume would take back.
            if scores is not None or cause or overdue:
                self._save()
            if scores is not None or cause:
                self._write(partial(self.outputs.publish, self.history if scored else None))
            if cause:
                where = f"{loop.progress.updates:,} updates (cycle {loop.progress.cycles:,} of {self.plan.cycles:,})"
                raise Paused(f"by {cause} at {where}. The same command continues.")
            if self._is_done():
                return

    def _is_done(self) -> bool:
        target = self.budget.stop_at_success
        solved = target is not None and bool(self.history) and self.history[-1]["Test/success_rate"] >= target
        return solved or self.loop.progress.cycles >= self.plan.cycles

    def _row(self, scores: dict[str, float]) -> dict[str, Any]:
        progress = self.loop.progress
        counts = {"epoch": progress.epoch, "env_steps": progress.env_steps, "updates": progress.updates}
        return counts | {"wall_seconds": self._wall_seconds()} | beside_doing_nothing(scores, self._do_nothing)

    def _wall_seconds(self) -> float:
        return round(self._earlier_seconds + time.perf_counter() - STARTED, 2)

    def _save(self) -> None:
        extra = {"history": self.history, "do_nothing": self._do_nothing, "wall_seconds": self._wall_seconds()}
        self.checkpoints.save(extra | {"evaluation_seconds": self._evaluation_seconds})
        self._last_save = time.perf_counter()

    def _write(self, work: Callable[[], None]) -> None:
        with self.loop.phase("save"):
            self.world.on_root(writing(self.directory.path)(work))
