"""Trains a policy for a user: builds the method's plan, and runs it in a run directory."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from mpi_utils.atomic import write_json
from mpi_utils.console import Console
from mpi_utils.errors import BadInput
from mpi_utils.pause import Pause
from mpi_utils.world import World
from rl_modules.acting.behaviours import idle
from rl_modules.acting.evaluation import beside_doing_nothing, evaluate
from rl_modules.acting.policy_format import checked_description
from rl_modules.acting.saved_policy import origin_of
from rl_modules.engine import guards
from rl_modules.engine.budget import Budget
from rl_modules.engine.capture import is_recordable
from rl_modules.engine.extra_rewards import remarks
from rl_modules.engine.gpu_trial import gpu_trials, on_the_cpu_if_the_gpu_differs
from rl_modules.engine.loop import Loop
from rl_modules.envs.identity import task_identity
from rl_modules.perception.encoder import Pixels
from rl_modules.records.files import CHECKPOINT, POLICY, SYMMETRIES, read_summary
from rl_modules.records.provenance import simulator_warning, versions
from rl_modules.run.banner import show_banner
from rl_modules.run.context import RunContext
from rl_modules.run.directory import RunDirectory
from rl_modules.run.examiner import Examiner
from rl_modules.run.finished import fault_in_results, input_stamps, is_plainly_finished
from rl_modules.run.options import Experiment, Layout
from rl_modules.run.outputs import Outputs
from rl_modules.run.registry import build_plan
from rl_modules.run.resolve import resolve_run
from rl_modules.run.resumable import Resumable, Row
from rl_modules.settings.layers import Settings

# Its episodes must be those of the offline run, so it holds actions only if that does.
_AN_EXPERT = {"action_repeat": None, "stop_at_success": 0.95, "video": False, "curve": False, "do_nothing": False}
_SHARED_WITH_THE_EXPERT = (
    *("env", "env_kwargs", "env_noise", "action_repeat", "whole_observation"),
    *("achieved_goal", "desired_goal", "success_radius"),
    *("device", "threads", "envs_per_rank", "kernel", "quiet", "max_minutes", "stall_minutes"),
)
_LONG_SECONDS = 10.0  # a cycle's updates are given up for a pause only if the rest would take longer than this


def run_training(
    settings: Settings,
    world: World,
    on_evaluation: Callable[[Row], object] | None = None,
    started: float | None = None,
) -> None:
    """Launches a run, with the arguments of a Trainer. One that is finished is left alone, and so is its task."""

    def launch(why_not_gpu: str | None) -> None:
        used = settings
        if why_not_gpu:
            used = settings.with_group(replace(settings[Layout], device="cpu"))
            used.notes.append(why_not_gpu)
        trainer = Trainer(used, world, on_evaluation, started)
        with closing(trainer.plan.task):
            trainer.run()

    directory = RunDirectory(settings)
    if world.on_root(partial(is_plainly_finished, directory)):
        _say_it_is_finished(_console(settings, world), directory.path)
    else:
        on_the_cpu_if_the_gpu_differs(launch)


def _console(settings: Settings, world: World) -> Console:
    return Console(world.is_root and not settings[Layout].quiet, warns=world.is_root)


def _say_it_is_finished(console: Console, run: Path) -> None:
    console.say(
        f"{run} is already finished. A larger --n-epochs extends it; for a new run, change --seed or --run-dir."
    )


class Trainer(Resumable):
    """One launch of a run. `started` is when its clock began, by default with the process.

    `on_evaluation` gets each new line of metrics.jsonl on rank 0, and finishes the run by returning True.
    """

    def __init__(
        self,
        settings: Settings,
        world: World,
        on_evaluation: Callable[[Row], object] | None = None,
        started: float | None = None,
    ) -> None:
        layout, self.budget, self._on_evaluation = settings[Layout], settings[Budget], on_evaluation
        world.waiting.limit(layout.stall_minutes)
        world.threads = layout.threads or world.threads
        console = _console(settings, world)
        pause = Pause(world, layout.max_minutes, started)
        self.context = RunContext(settings, world, console, pause, partial(_train_expert, settings, world, pause))
        self.plan = build_plan(self.context)
        world.together(self._check_plan)
        aim = self.budget.stop_at_success if self.budget.short_tests else None
        self.loop = Loop(self.plan, world, self.budget.n_test_rollouts, self.budget.eval, aim)
        self.loop.on_steps, pause.interrupts = self._on_steps, not (self.plan.scores_itself or self.plan.task.is_robot)
        self.loop.before_jobs = gpu_trials(self.plan, world) if layout.device == "auto" else None
        if not self.plan.task.is_robot:  # its last episode is not yet saved
            self.loop.between_updates = lambda rest: pause.interrupt() if rest > _LONG_SECONDS else None
        super().__init__(settings, world, self.loop, console, pause)
        self.outputs = Outputs(settings, self.plan, self.directory, console)
        self.examiner = Examiner(self.loop, self.budget, self.outputs.snapshots, console)
        self._do_nothing: dict[str, float] = {}
        self._evaluation_seconds = 0.0  # so that a resumed launch leaves room for its first one
        self._is_stopped = False
        self._has_callback = world.on_root(lambda: on_evaluation is not None)  # a script may give it to rank 0 alone
        self._remarked: set[str] = set()

    def _on_steps(self, steps: int) -> None:
        self.console.count_steps(steps, lambda: f"{self._where()}, phase '{self.world.waiting.phase}'")
        if not self.plan.task.is_robot:  # a signal stops it by itself, and any other cause waits for the episode's end
            self.pause.interrupt()

    def _check_plan(self) -> None:
        """Before any work is done: a policy that cannot be saved would lose it."""
        if self.context.world.is_root:
            checked_description(self.plan.policy.inputs, self.plan.policy.actor)
            if self.plan.policy.waypoints:
                self.plan.policy.waypoints.describe()
        learners = dict.fromkeys(job.learner for job in self.plan.jobs())
        placement = self.context.placement
        slower = [type(learner).__name__ for learner in learners if not is_recordable(learner)]
        self.context.warnings += guards.require_sound_plan(self.plan)
        placement.notes += [
            f"{name} would update faster if it declared `recordable = True`: see docs/adding-a-method.md"
            for name in slower
            if placement.uses_kernel or placement.device.type != "cpu"
        ]

    def _was_finished(self) -> bool:
        is_finished, path = self.world.on_root(self.directory.is_finished), self.directory.path
        self.world.on_root(self._require_the_same_time_limit)
        if not is_finished:
            return False
        fault = self.world.on_root(partial(fault_in_results, path))
        # Restoring refuses data that has changed.
        reads_data = self.plan.data_checksum and (self.world.on_root((path / CHECKPOINT).exists))
        if fault or reads_data or self.world.on_root(self.directory.has_moved_data):
            saved = self._restore()
            if fault and not saved:
                raise BadInput(f"{fault}, and there is no checkpoint to write it from again.")
            if fault:
                self.console.say(f"warning: {fault}. The results are written again from the checkpoint.")
                self._is_stopped = self.history[-1:] == [self.world.on_root(lambda: read_summary(path).get("final"))]
                return False
        _say_it_is_finished(self.console, path)
        return True

    def _require_the_same_time_limit(self) -> None:
        now = self.plan.task.time_limit
        if (before := self.directory.earlier.get("time_limit", now)) != now:
            self._refuse_another_task(f"time limit was {before} and is now {now}")

    def _restore(self) -> Row | None:
        saved, inputs, spec = super()._restore(), self.plan.policy.inputs, self.plan.task.spec
        before = [inputs.action_low.tolist(), inputs.action_high.tolist()]
        if saved and before != (now := [spec.actions.low.tolist(), spec.actions.high.tolist()]):
            self._refuse_another_task(f"action bounds were {before} and are now {now}")
        return saved

    def _refuse_another_task(self, change: str) -> None:
        raise BadInput(
            f"the task has changed since {self.directory.path} was trained: its {change}. "
            "Undo that change, or choose another --run-dir."
        )

    def _begin(self, saved: Row | None) -> None:
        task, method = self.plan.task, self.settings[Experiment].method
        self.plan.policy.origin = origin_of(task, method, self.loop.progress.epoch)
        if saved:
            self._do_nothing = saved["do_nothing"]
            self.console.warnings[:0] = saved.get("warnings", [])
            self.examiner.findings, self.examiner.solved_at_start = saved.get("examined", ({}, 0.0))
        else:
            self.world.together(self.plan.hooks.on_start)
        title = self.settings.method.title if self.settings.method else ""
        self.directory.used = self.context.used
        self._record_launch(resumes=saved is not None, method_title=title or method, **self._inputs())
        show_banner(self.context, self.directory.path)
        if saved:
            progress = self.loop.progress
            self.console.say(f"resuming after epoch {progress.epoch}, at {progress.updates:,} updates")
            if warning := simulator_warning("this run", self.directory.earlier.get("versions", {})):
                self.console.say(warning)
            if self.directory.earlier.get("task_identity") not in (None, task_identity(task)):
                self.console.say("warning: the task's code has changed, and replay still holds the earlier episodes")
        self._write(partial(self.outputs.begin, self.history))
        if saved:
            self._write(partial(self.outputs.snapshots.drop_undone, self.loop.progress.epoch))
        if saved and saved.get("ends_epoch"):  # a kill may have come between the checkpoint and these files
            self._write(self._keep_epoch)
        self.pause.start_timing(saved["evaluation_seconds"] if saved else 0.0)
        if not saved and not self.plan.scores_itself and self.settings[Layout].do_nothing:
            self._score_doing_nothing(self.loop.aim)
            self.pause.lap()
        self._evaluation_seconds = self.pause.longest_gap

    def _score_doing_nothing(self, aim: float | None) -> None:
        task, episodes = self.plan.task, self.budget.n_test_rollouts
        with self.loop.phase("evaluate"):
            self._do_nothing = evaluate(task, idle(task.spec), self.world, episodes, 0, aim, self._on_steps)

    def _inputs(self) -> Row:
        """What config.json says of the task and the data."""
        task, data = self.plan.task, [part.record for part in self.context.training_data.parts]
        files = [part["path"] for part in data] + [*filter(None, [self.settings.or_default(Pixels).encoder])]
        return {
            "versions": versions(task.packages),
            "task_findings": task.findings,
            "task_identity": task_identity(task),
            "given": sorted(self.settings.given),
            "time_limit": task.time_limit,
            "data": data,
            "data_checksum": self.context.training_data.source_checksum or self.plan.data_checksum,
            "input_stamps": input_stamps(files) if files and self.world.is_root else {},
        }

    def _is_done(self) -> bool:
        target, last = self.budget.stop_at_success, self.history[-1] if self.history else {}
        rates = [last[key] for key in ("Test/success_rate", "Test/env_success") if key in last]
        solved = target is not None and bool(rates) and rates[0] >= target
        return solved or self._is_stopped or super()._is_done()

    def _row(self, metrics: dict[str, float]) -> Row | None:
        if f"Test/{self.plan.headline}" not in metrics:
            return None
        progress = self.loop.progress
        if progress.cycles == self.plan.cycles and "Test/episodes" in self._do_nothing:
            self._score_doing_nothing(None)  # the budget is spent, so the outcome may turn on it
        counts = {"epoch": progress.epoch, "env_steps": progress.env_steps, "updates": progress.updates}
        row = counts | {"wall_seconds": self._wall_seconds()} | beside_doing_nothing(metrics, self._do_nothing)
        with self.loop.phase("evaluate"):
            return row | (self.examiner.examine(row) if self.world.is_root else {})

    def _to_save(self) -> Row:
        return {
            "do_nothing": self._do_nothing,
            "evaluation_seconds": self._evaluation_seconds,
            "ends_epoch": self._ends_epoch(),
            "warnings": list(dict.fromkeys(self.console.warnings)),
            "examined": (self.examiner.findings, self.examiner.solved_at_start),
        }

    def _ends_epoch(self) -> bool:
        """Whether the last cycle ended an epoch that has not been published yet."""
        return bool(self.loop.progress.epoch > self.plan.policy.origin["epoch"])

    def _keep_epoch(self) -> None:
        if not self.history:  # under --eval false, a resume has not written it yet
            self.plan.policy.save(self.directory.path / POLICY)
        self.outputs.snapshots.keep(self.loop.progress.epoch, self.history)

    def _publish(self, row: Row | None) -> None:
        ends_epoch, self.plan.policy.origin["epoch"] = self._ends_epoch(), self.loop.progress.epoch
        self._write_meanwhile(partial(self.outputs.publish, self.history if row else None))
        self._write_meanwhile(self._record_symmetries)
        for kind, remark in remarks(self.loop.progress.extra_rewards).items():
            if kind not in self._remarked:
                self._remarked.add(kind)
                self.console.say(remark)
        if ends_epoch:
            self._write_meanwhile(self._keep_epoch)
        if row and self.world.is_root and not self._is_done():
            self.examiner.tell_of_a_stall(self.history)
        if row and self._has_callback:
            self._write(lambda: None)  # a row that could not be written is not passed on
            self._is_stopped = self.world.on_root(partial(self._asks_to_stop, dict(row)))

    def _record_symmetries(self) -> None:
        if found := self.loop.progress.symmetries:
            write_json(self.directory.path / SYMMETRIES, found)

    def _asks_to_stop(self, row: Row) -> bool:
        answer = self._on_evaluation(row) if self._on_evaluation else None
        if isinstance(answer, np.generic | np.ndarray | torch.Tensor) and math.prod(answer.shape) == 1:
            answer = answer.item()
        return answer is True  # and not the count that `file.write` returns

    def _where(self) -> str:
        return f"{self.loop.progress.updates:,} updates (cycle {self.loop.progress.cycles:,} of {self.plan.cycles:,})"

    def _finish(self) -> None:
        by_rank, hurried = self.world.gather_all(self.loop.seconds), self.pause.cause() is not None
        if self.world.is_root:
            summary = {"warnings": list(dict.fromkeys(self.console.warnings)), "seconds_by_rank": by_rank}
            self.outputs.finish(self.history, self.examiner.verdict(self.history) | summary, hurried)

    def _close(self) -> None:
        self.outputs.close()


def _train_expert(settings: Settings, world: World, pause: Pause, run: Path) -> None:
    """The default method, on the task of an offline run that lacks expert data."""
    given = {name: settings.given[name] for name in _SHARED_WITH_THE_EXPERT if name in settings.given}
    # The offline run's first weights must not depend on whether its data had to be made.
    with torch.random.fork_rng(devices=[]):
        run_training(resolve_run(_AN_EXPERT | given | {"run_dir": run}, world.on_root), world, started=pause.started)
