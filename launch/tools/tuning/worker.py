"""One worker of a search: it trains trials one after another, and then its part of the closing comparison."""

import json
import math
import shlex
import shutil
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import optuna
import yaml
from optuna.distributions import FloatDistribution
from optuna.trial import FrozenTrial, TrialState

from launch.tools.tuning.folder import SearchFolder
from launch.tools.tuning.objective import Objective, UnknownMetric, work_of
from launch.tools.tuning.space import Space
from mpi_utils.atomic import Taken, write_output
from mpi_utils.errors import BadInput, Failure, Paused
from mpi_utils.pause import Pause
from rl_modules.envs.functions import hosting
from rl_modules.run.files import CHECKPOINT, SUMMARY, read_metrics
from rl_modules.run.resumable import Row
from rl_modules.run.trainer import Trainer
from rl_modules.settings.groups import Budget, Layout
from rl_modules.settings.resolve import resolve, resolve_run

if TYPE_CHECKING:
    from mpi_utils.world import World

FIRST_TRIAL_SEED = 1_000_000  # trial n trains with this seed plus n, so that no one seed is tuned on
_PLAIN_OUTPUT = {"quiet": True, "video": False, "curve": False, "pictures": False}
_SECONDS_BETWEEN_LOOKS = 0.5


@dataclass(frozen=True)
class Worker:
    folder: SearchFolder
    base: dict[str, Any]  # the settings that every trial starts from, and that the best is compared with
    space: Space
    objective: Objective
    pause: Pause
    world: "World"
    prunes: bool = True

    def search(self, trials: int) -> None:
        """Returns once all trials have ended, those of other workers too."""
        while (found := self.folder.next_trial(self.space, trials)) or self.folder.running():
            if found:
                with found[1]:
                    self._try(found[0])
            else:
                time.sleep(_SECONDS_BETWEEN_LOOKS)
            self._pause_if_asked()

    def conclude(self, seeds: Sequence[int]) -> None:
        """Writes the best trial's settings, and trains them and the starting ones on seeds that no trial had."""
        best = self._best()
        arms = {"start": {}, f"trial-{best.number}": _values(best)}
        with self.folder.alone():
            write_output(self.folder.path / "best.yaml", self._config_file(best).encode())
        runs = {(arm, seed): self.folder.path / "comparison" / arm / f"seed{seed}" for seed in seeds for arm in arms}
        while left := [
            key for key, run in runs.items() if not (run / SUMMARY).exists() and not (run / "failed.txt").exists()
        ]:
            for arm, seed in left:
                if held := self.folder.claim(f"{arm}-seed{seed}"):
                    with held:
                        self._compare(runs[arm, seed], arms[arm] | {"seed": seed})
                    break
            else:
                time.sleep(_SECONDS_BETWEEN_LOOKS)
                self._pause_if_asked()

    def summary(self, seeds: Sequence[int]) -> str:
        best, path = self._best(), self.folder.path
        lines, means = (
            [f"best of {len(self.folder.study.trials)} trials: trial {best.number}, {_spelt(best)}"],
            [],
        )
        for label, arm in (("starting settings", "start"), ("best settings", f"trial-{best.number}")):
            runs = [path / "comparison" / arm / f"seed{seed}" for seed in seeds]
            logs = [read_metrics(run) if (run / SUMMARY).exists() else [] for run in runs]
            means.append(fmean(self.objective.value(rows) if rows else -math.inf for rows in logs))
            outcomes = "; ".join(self.objective.describe(rows) if rows else "failed" for rows in logs)
            lines.append(f"{label:<17}  on seeds {' '.join(map(str, seeds))}: {outcomes}")
        if means[1] <= means[0]:
            lines.append("note: on these fresh seeds, the best trial's settings did no better than the starting ones")
        # A name with a module is never taken from a file.
        typed = "".join(
            f" --{name} {shlex.quote(self.base[name])}" for name in ("env", "method") if ":" in self.base.get(name, "")
        )
        lines.append(f"train with: python -m launch.train --config {shlex.quote(str(path / 'best.yaml'))}{typed}")
        return "\n".join(lines)

    def _try(self, trial: optuna.Trial) -> None:
        run, objective = self.folder.path / "trials" / str(trial.number), self.objective

        def is_hopeless(row: Row) -> bool:
            with warnings.catch_warnings(action="ignore"):  # a resumed trial may report an epoch again
                trial.report(objective.progress(row), row["epoch"])
            hopeless = self.prunes and row["epoch"] < epochs and self._is_hopeless(trial, row)
            if hopeless:
                trial.set_user_attr("pruned", True)
            return hopeless

        try:
            values = _values(trial) | {"seed": FIRST_TRIAL_SEED + trial.number}
            epochs = resolve(self.base | values)[Budget].n_epochs
            rows = self._train(run, values, is_hopeless)
        except (BadInput, Failure) as error:
            if isinstance(error, Taken) or isinstance(error.__cause__, OSError):  # no fault of the trial's
                raise
            trial.set_user_attr("error", str(error))
            self.folder.study.tell(trial, state=TrialState.FAIL)
            if isinstance(error, UnknownMetric):
                raise
            return _say(f"trial {trial.number} failed ({_spelt(trial)}): {error}")
        trial.set_user_attr("return", rows[-1].get("Test/discounted_return", 0.0))
        if pruned := trial.user_attrs.get("pruned"):
            self.folder.study.tell(trial, state=TrialState.PRUNED)
        else:
            self.folder.study.tell(trial, objective.value(rows))
        shutil.rmtree(run / CHECKPOINT, ignore_errors=True)  # the replay of dozens of trials would fill a disk
        outcome = f"pruned after epoch {rows[-1]['epoch']}" if pruned else objective.describe(rows)
        _say(f"trial {trial.number}: {outcome} ({_spelt(trial)})")

    def _is_hopeless(self, trial: optuna.Trial, row: Row) -> bool:
        """It is behind the median of the finished trials, or has had twice the work that another one needed."""
        if self.objective.success is None:
            return trial.should_prune()
        values = [each.value or 0.0 for each in self.folder.study.get_trials(states=(TrialState.COMPLETE,))]
        is_slow = bool(values) and work_of(row) >= -2 * max(values)
        return self.objective.progress(row) < self.objective.success and (is_slow or trial.should_prune())

    def _compare(self, run: Path, values: dict[str, Any]) -> None:
        try:
            self._train(run, values)
        except Failure as error:
            if isinstance(error.__cause__, OSError):
                raise
            write_output(run / "failed.txt", f"{error}\n".encode())

    def _train(
        self, run: Path, values: dict[str, Any], on_evaluation: Callable[[Row], bool] | None = None
    ) -> list[Row]:
        values = _PLAIN_OUTPUT | self.base | self.objective.settings() | values | {"run_dir": run}
        with hosting(None):
            settings = resolve_run(values | {"max_minutes": self.pause.minutes_left()})
            Trainer(settings, self.world, on_evaluation, time.perf_counter()).run()
        return read_metrics(run)

    def _pause_if_asked(self) -> None:
        self.pause.start_timing()  # a trial can pause within itself, so there need be no room for a whole one
        if cause := self.pause.cause():
            raise Paused(f"by {cause}. The same command continues the search.")

    def _best(self) -> FrozenTrial:
        study = self.folder.study
        if not (complete := study.get_trials(states=(TrialState.COMPLETE,))):
            raise Failure(f"every trial failed, the first with: {study.trials[0].user_attrs.get('error')}")
        return max(complete, key=lambda trial: (trial.value, trial.user_attrs["return"]))

    def _config_file(self, best: FrozenTrial) -> str:
        layout = {field.name for field in fields(Layout)}
        given = resolve(self.base | _values(best)).given
        values = json.loads(json.dumps({name: value for name, value in given.items() if name not in layout}))
        kept = {name: value for name, value in values.items() if value not in (None, [])}
        return f"# The settings of trial {best.number} of launch.tune.\n{yaml.safe_dump(kept)}"


def _values(trial: optuna.Trial | FrozenTrial) -> dict[str, Any]:
    """The trial's settings. Those drawn from a range are cut to three digits, which are easier to read."""
    values = dict(trial.params)
    for name, each in trial.distributions.items():
        if isinstance(each, FloatDistribution):
            values[name] = min(max(float(f"{values[name]:.3g}"), each.low), each.high)
    return values


def _spelt(trial: optuna.Trial | FrozenTrial) -> str:
    return " ".join(f"{name}={value}" for name, value in _values(trial).items())


def _say(line: str) -> None:
    print(line + "\n", end="", flush=True)  # in one piece, since workers print at once
