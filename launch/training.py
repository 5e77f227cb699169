"""Runs the loop for a user: banner, bar, metrics, policy, curve and video."""

import json
import sys
import time
from typing import TYPE_CHECKING, Any

from launch import video
from launch.console import Console
from launch.entry import STARTED
from launch.plots import plot_curve
from launch.provenance import versions
from launch.recipes import RECIPES
from launch.recipes.workshop import Workshop
from launch.run_directory import RunDirectory, run_path
from launch.settings import Budget, Experiment, Layout, Settings
from rl_modules.behaviours import idle
from rl_modules.evaluation import beside_doing_nothing, evaluate
from rl_modules.loop import Loop

if TYPE_CHECKING:
    from mpi_utils.world import World

_SECONDS_BETWEEN_PLOTS = 60


class Training:
    def __init__(self, settings: Settings, world: "World") -> None:
        self.settings, self.world = settings, world
        self.console = Console(world.is_root)
        self.shop = Workshop(settings, world, self.console)
        self.plan = RECIPES[settings[Experiment].method].build(self.shop)
        self.loop = Loop(self.plan, world, settings[Budget].n_test_rollouts, settings[Budget].eval)
        self.directory = RunDirectory(run_path(settings))
        self.history: list[dict[str, Any]] = []
        self._last_plot = time.perf_counter()

    def run(self) -> None:
        task, budget = self.plan.task, self.settings[Budget]
        installed = versions()
        record = {
            "command": sys.argv[1:],
            "versions": installed,
            "mpi_library": self.world.library,
            "ranks": self.world.size,
        }
        if not self.world.on_root(lambda: self.directory.claim(self.settings, record)):
            self.console.say(f"{self.directory.path} is already finished. For a new run, change --seed or --run-dir.")
            return
        method = self.settings[Experiment].method
        self.plan.policy.origin = {"env": task.id, "env_kwargs": task.kwargs, "method": method, "versions": installed}
        self._show_banner()
        do_nothing = evaluate(task, idle(task.contract), self.world, budget.n_test_rollouts)
        self.console.start_bar(sum(stage.cycles for stage in self.plan.stages), "cycle")
        for scores in self.loop.run():
            self.console.advance()
            if scores is None:
                continue
            if self.world.is_root:
                self._save_policy()
                if "Test/success_rate" in scores:
                    self._record(beside_doing_nothing(scores, do_nothing))
            if budget.stop_at_success is not None and scores["Test/success_rate"] >= budget.stop_at_success:
                break
        self.console.end_bar()
        seconds_by_rank = self.world.gather_all(self.loop.progress.seconds)
        if self.world.is_root:
            self._finish(seconds_by_rank)

    def _show_banner(self) -> None:
        world, experiment, task = self.world, self.settings[Experiment], self.plan.task
        self.console.table(
            {
                "task": f"{task.id} {json.dumps(task.kwargs)}" if task.kwargs else task.id,
                "method": f"{experiment.method}, preset {experiment.preset}, seed {experiment.seed}",
                **self.shop.data_lines,
                "ranks": f"{world.size} on {world.cores} core(s), {world.threads} thread(s) each",
                "learners": str(len(self.shop.learner_ranks)),
                "device": self.shop.device.type,
                "MPI": world.library,
                "run": str(self.directory.path),
            }
        )
        if world.sleeps:
            self.console.say("note: ranks outnumber cores, so waiting ranks sleep; the extra ones add no speed")
        for note in self.settings.notes:
            self.console.say(f"note: {note}")

    def _save_policy(self) -> None:
        progress, policy = self.loop.progress, self.plan.policy
        if not all(tensor.isfinite().all() for tensor in policy.state_dict().values()):
            raise FloatingPointError(f"the policy's weights stopped being finite in epoch {progress.epoch}")
        policy.save(self.directory.path / "policy.pt")

    def _record(self, scores: dict[str, float]) -> None:
        progress = self.loop.progress
        counts = {"epoch": progress.epoch, "env_steps": progress.env_steps, "updates": progress.updates}
        row = counts | {"wall_seconds": round(time.perf_counter() - STARTED, 2)} | scores
        self.history.append(row)
        self.directory.append_metrics(row)
        self.console.say(
            f"epoch {row['epoch']:>3}  steps {row['env_steps']:>9,}  updates {row['updates']:>7,}  "
            f"success {row['Test/success_rate']:.2f} (doing nothing {row['DoNothing/success_rate']:.2f})  "
            f"return {row['Test/discounted_return']:4.1f}  {row['wall_seconds']:.0f} s"
        )
        if time.perf_counter() - self._last_plot > _SECONDS_BETWEEN_PLOTS:
            self._plot()

    def _plot(self) -> None:
        title = f"{self.plan.task.name}, {self.settings[Experiment].method}"
        plot_curve(self.history, title, self.directory.path / "curve.png")
        self._last_plot = time.perf_counter()

    def _finish(self, seconds_by_rank: list[dict[str, float]]) -> None:
        path = self.directory.path
        self._plot()
        best = max(self.history, key=lambda row: row["Test/success_rate"])
        self.directory.finish({"final": self.history[-1], "best": best, "seconds_by_rank": seconds_by_rank})
        if self.settings[Layout].video:
            self.console.say(video.record(path / "policy.pt", self.plan.task, path / "videos" / "final.png"))
        self.console.say(f"finished with success {self.history[-1]['Test/success_rate']:.2f}: {path / 'policy.pt'}")
