"""Runs work in a run directory: resumes it, saves it, pauses it and finishes it."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from mpi_utils.atomic import writing
from mpi_utils.console import Console
from mpi_utils.errors import BadInput, Ending, Paused
from mpi_utils.pause import Pause
from mpi_utils.world import World
from rl_modules.engine.checkpoint import Checkpoints
from rl_modules.engine.cycles import Cycles
from rl_modules.records.files import CHECKPOINT
from rl_modules.records.provenance import versions
from rl_modules.run.directory import RunDirectory
from rl_modules.run.options import Layout
from rl_modules.settings.layers import Settings

Row = dict[str, Any]


class Resumable:
    """What training a policy and pretraining an encoder share. A subclass says what else is logged and written."""

    def __init__(self, settings: Settings, world: World, loop: Cycles, console: Console, pause: Pause) -> None:
        self.settings, self.world, self.console, self.pause = settings, world, console, pause
        self.directory, self._cycles = RunDirectory(settings), loop
        self.checkpoints = Checkpoints(self.directory.path / CHECKPOINT, loop)
        self.history: list[Row] = []
        self._earlier_seconds, self._last_save = 0.0, time.perf_counter()
        self._unwritten: Ending | None = None  # why a write of rank 0 failed

    def run(self) -> None:
        """Works until the run is finished, or raises Paused."""
        self.world.on_root(self.directory.claim)
        with ExitStack() as on_exit:
            on_exit.callback(self.console.end_bar)
            closing = on_exit.enter_context(ExitStack())
            if self.world.is_root:
                closing.callback(self.directory.release)
                closing.callback(self._close)
            if self._was_finished():
                return
            try:
                self._begin(self._restore())
                self._work()
            except Paused as paused:
                self.world.on_root(closing.close)  # wandb may take longer than ending ranks wait for one another
                self.pause.require_progress(paused)
                raise
            self._finish()

    def _restore(self) -> Row | None:
        saved = self.checkpoints.restore(self.console.say)
        self._run_id = self.world.on_root(lambda: self.directory.run_id)
        if saved and saved.get("run_id", self._run_id) != self._run_id:
            raise BadInput(
                f"the checkpoint in {self.directory.path} is another run's. Restore its own, or change --run-dir."
            )
        if saved:
            self.history, self._earlier_seconds = saved["history"], saved["wall_seconds"]
        return saved

    def _record_launch(self, resumes: bool, **more: Any) -> None:
        world = self.world
        record = {"command": sys.argv[1:], "versions": versions(), "mpi_library": world.library, "ranks": world.size}
        self._write(partial(self.directory.begin, record | more, self.history, resumes))

    def _work(self) -> None:
        loop, save_seconds = self._cycles, 60 * self.settings[Layout].save_minutes
        if self._is_done():
            return
        self.console.start_bar(loop.plan.cycles, "cycle", loop.progress.cycles)
        for metrics in loop.run():
            self.console.advance()
            if row := self._row(metrics) if metrics else None:
                self.history.append(row)
            self.pause.lap()
            is_overdue = time.perf_counter() - self._last_save >= save_seconds or self.pause.is_near()
            cause, (overdue, failed) = self.pause.vote(self.world.is_root and is_overdue, self._unwritten is not None)
            cause = None if self._is_done() else loop.halted_by or cause
            # The checkpoint comes first, so the other files never show what a resume would take back.
            if metrics is not None or cause or overdue:
                self._save()
            if metrics is not None or cause:
                self._publish(row)
            if failed or cause or self._is_done():
                self._write(lambda: None)  # waits for rank 0, and raises what it has met
            if self._is_done():
                return
            if cause:
                raise Paused(f"by {cause} at {self._where()}. The same command continues.")

    def _save(self) -> None:
        extra = {"run_id": self._run_id, "history": self.history, "wall_seconds": self._wall_seconds()}
        self._write_meanwhile(partial(self.checkpoints.write, extra | self._to_save()))
        self._last_save = time.perf_counter()
        self.pause.note_saved()

    def _wall_seconds(self) -> float:
        return round(self._earlier_seconds + time.perf_counter() - self.pause.started, 2)

    def _write(self, work: Callable[[], None]) -> None:
        """Runs `work` on rank 0. All ranks wait for it, and raise the Ending of any write that has failed."""
        self._write_meanwhile(work)
        with self._cycles.phase("save"):
            if ending := self.world.on_root(lambda: self._unwritten):
                raise ending

    def _write_meanwhile(self, work: Callable[[], None]) -> None:
        """The same, but the other ranks go on. After a failure nothing is written, and the next cycle is the last."""
        if self.world.is_root and not self._unwritten:
            try:
                with self._cycles.phase("save"), writing(self.directory.path):
                    work()
            except Ending as ending:
                self._unwritten = ending

    def _is_done(self) -> bool:
        return self._cycles.progress.cycles >= self._cycles.plan.cycles

    def _to_save(self) -> Row:
        """More JSON for each checkpoint, which `_begin` gets back."""
        return {}

    def _close(self) -> None:
        """Runs on rank 0, however the launch ends."""

    def _was_finished(self) -> bool:
        """Whether an earlier launch finished the run. It tells the user so."""
        raise NotImplementedError

    def _begin(self, saved: Row | None) -> None:
        raise NotImplementedError

    def _row(self, metrics: dict[str, float]) -> Row | None:
        """The line of metrics.jsonl for an epoch, if it gets one."""
        raise NotImplementedError

    def _publish(self, row: Row | None) -> None:
        """Writes what follows a checkpoint at an epoch's end or before a pause."""
        raise NotImplementedError

    def _where(self) -> str:
        raise NotImplementedError

    def _finish(self) -> None:
        raise NotImplementedError
