"""What rank 0 makes of a run's progress: log lines, the policy file, the curve, the video and trackers' copies."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from mpi_utils.atomic import writing
from mpi_utils.console import Console
from rl_modules.engine.hooks import overrides
from rl_modules.engine.plan import Plan
from rl_modules.records.files import POLICY
from rl_modules.run import video
from rl_modules.run.directory import RunDirectory
from rl_modules.run.options import Experiment, Layout
from rl_modules.run.plots import plot_curve
from rl_modules.run.snapshots import Snapshots
from rl_modules.run.tracking.tensorboard_events import TensorBoard, require_tensorboard
from rl_modules.run.tracking.wandb_child import WandbChild
from rl_modules.settings.layers import Settings

History = list[dict[str, Any]]

_SECONDS_BETWEEN_PLOTS, _SECONDS_BETWEEN_DRAWINGS = 60, 600
_OUTCOMES = {"solved": "solved", "learned": "better than doing nothing", "not_learned": "no better than doing nothing"}


class Outputs:
    def __init__(self, settings: Settings, plan: Plan, directory: RunDirectory, console: Console) -> None:
        self._layout, self._plan, self._directory, self._console = settings[Layout], plan, directory, console
        self._title = f"{plan.task.name}, {settings[Experiment].method}"
        self._headline, self._words = f"Test/{plan.headline}", plan.headline.removesuffix("_rate").replace("_", " ")
        self._last_plot = self._last_drawing = time.perf_counter()
        self._unplotted: History = []  # the logged rows, if the curve lacks some
        self._wandb: WandbChild | None = None
        self._board: TensorBoard | None = None
        self.snapshots = Snapshots(self._layout, plan, directory.path, console)
        video.require_format(self._layout.video_format)
        if self._layout.tensorboard:
            require_tensorboard()

    def begin(self, history: History) -> None:
        path = self._directory.path
        if history:  # a kill may have come between the checkpoint and this file
            self._plan.policy.save(path / POLICY)
        if self._layout.wandb != "off":
            self._wandb = WandbChild(path, self._layout.wandb, self._console.say)
        if self._layout.tensorboard:
            self._board = TensorBoard(path / "tensorboard", history)

    def publish(self, history: History | None) -> None:
        """Saves the policy, and with a history logs its newest row."""
        self._plan.policy.save(self._directory.path / POLICY)
        if history is None:
            return
        row = history[-1]
        self._directory.append_metrics(row)
        self._unplotted = list(history)
        self._console.say(
            f"epoch {row['epoch']:>3}  steps {row['env_steps']:>9,}  updates {row['updates']:>7,}  "
            f"{self._scores(row)}  {row['wall_seconds']:.0f} s"
        )
        if self._board:
            self._board.log(row)
        if time.perf_counter() - self._last_plot > _SECONDS_BETWEEN_PLOTS:
            self._plot(history)
        if time.perf_counter() - self._last_drawing > _SECONDS_BETWEEN_DRAWINGS:
            self._draw()

    def finish(self, history: History, summary: dict[str, Any], hurried: bool) -> None:
        """`summary` holds the run's `outcome` and `diagnosis`, and whatever else summary.json is to say."""
        self._console.end_bar()
        path, best = self._directory.path, self.snapshots.best(history)

        @writing(path)
        def write_the_rest() -> None:
            self._plot(history)
            self._directory.finish({"final": history[-1], "best": best} | summary)

        with writing(path):
            self._draw()
        with ThreadPoolExecutor(1) as aside:  # filming only waits for a child process
            written = aside.submit(write_the_rest)
            self._film(hurried)
            written.result()
        outcome, score = _OUTCOMES[summary["outcome"]], f"{self._words} {history[-1][self._headline]:.2f}"
        self._console.say(f"finished with {score}, {outcome}: {path / POLICY}")
        for finding in summary["diagnosis"]:
            self._console.say(f"diagnosis: {finding}")

    def _film(self, hurried: bool) -> None:
        path = self._directory.path
        suffix = f".{self._layout.video_format}"
        if self._layout.video and hurried:
            self._console.say("no video: time is up; launch.evaluate --video makes one")
        elif self._layout.video and self._plan.policy.skills is not None:
            for line in video.record_skills(
                path / POLICY, self._plan.policy, self._plan.task, path / "videos", suffix=suffix
            ):
                self._console.say(line)
        elif self._layout.video:
            self._console.say(video.record(path / POLICY, self._plan.task, path / "videos" / f"final{suffix}"))

    def close(self) -> None:
        self._console.end_bar()
        if self._unplotted:
            with suppress(OSError):  # the launch may be ending because the disk is full, which it says itself
                self._plot(self._unplotted)
        for tracker in (self._board, self._wandb):
            if tracker:
                tracker.close()

    def _scores(self, row: dict[str, Any]) -> str:
        text = f"{self._words} {row[self._headline]:.2f}"
        if (idle := row.get(f"DoNothing/{self._plan.headline}")) is not None:
            text += f" (doing nothing {idle:.2f})"
        if "Test/env_success" in row:
            text += f"  success {row['Test/env_success']:.2f}"
        return f"{text}  return {row['Test/discounted_return']:4.1f}" if "Test/discounted_return" in row else text

    def _draw(self) -> None:
        if overrides(self._plan.hooks, "draw") and self._layout.pictures:
            (folder := self._directory.path / "pictures").mkdir(exist_ok=True)
            self._plan.hooks.draw(folder)
            with suppress(OSError):  # it stays unless this task has nothing to draw
                folder.rmdir()
        self._last_drawing = time.perf_counter()

    def _plot(self, history: History) -> None:
        if self._layout.curve:
            plot_curve(history, self._title, self._directory.path / "curve.png", self._plan.headline)
        self._last_plot, self._unplotted = time.perf_counter(), []
