"""Sorts runs into groups that differ only in their seed."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpi_utils.errors import BadInput
from rl_modules.run.files import SUMMARY, read_config, read_metrics
from rl_modules.settings.groups import BUDGETS, Layout

SCORES = ("Test/success_rate", "Test/discounted_return")
SKILL_SCORES = ("Test/skill_separation", "Test/hausdorff_distance", "Test/normalised_variance")
COUNTS = ("env_steps", "updates", "wall_seconds")
_NOT_THE_EXPERIMENT = {"seed", *Layout.__dataclass_fields__}


@dataclass(frozen=True)
class Run:
    path: Path
    settings: dict[str, Any]
    rows: list[dict[str, Any]]
    finished: bool
    method_title: str | None = None

    @property
    def has_skills(self) -> bool:
        return SKILL_SCORES[0] in self.rows[-1]


@dataclass(frozen=True)
class RunGroup:
    task: str
    label: str  # the method, and the settings that tell it from other groups of that method and task
    runs: list[Run]

    @property
    def title(self) -> str:
        """The label for print: "SAC, gamma 0.9" for "sac gamma=0.9"."""
        method = str(self.runs[0].settings["method"])
        told = re.sub(r" (\w+)=", lambda name: f", {name[1].replace('_', ' ')} ", self.label.removeprefix(method))
        return next((str(run.method_title) for run in self.runs if run.method_title), method) + told


def read_run(path: Path) -> Run:
    config = read_config(path)
    run = Run(path, config["settings"], read_metrics(path), (path / SUMMARY).exists(), config.get("method_title"))
    for name in ("env", "method", "seed"):
        if name not in run.settings:
            raise BadInput(f"the settings of {path} have no '{name}'.")
    for number, row in enumerate(run.rows, 1):
        for name in (SKILL_SCORES if SKILL_SCORES[0] in row else SCORES) + COUNTS:
            if not isinstance(row.get(name), int | float):
                raise BadInput(f"row {number} of the metrics of {path} has no number '{name}'.")
    return run


def grouped(runs: list[Run]) -> list[RunGroup]:
    families: dict[tuple[str, str], dict[str, list[Run]]] = {}
    for run in runs:
        experiment = {name: value for name, value in run.settings.items() if name not in _NOT_THE_EXPERIMENT}
        family = families.setdefault((str(run.settings["env"]), str(run.settings["method"])), {})
        family.setdefault(json.dumps(experiment, sort_keys=True), []).append(run)
    groups = []
    for (task, method), family in sorted(families.items()):
        names = _telling_names([json.loads(experiment) for experiment in family])
        for members in family.values():
            told = [f"{name}={members[0].settings[name]}" for name in names if name in members[0].settings]
            groups.append(RunGroup(task, " ".join([method, *told]), members))
    return groups


def _telling_names(experiments: list[dict[str, Any]]) -> list[str]:
    """Few settings that are enough to tell the experiments apart: a preset alone stands for the many that it sets."""
    names: list[str] = []

    def kinds(chosen: list[str]) -> int:
        return len({repr([experiment.get(name, ...) for name in chosen]) for experiment in experiments})

    others = sorted({name for experiment in experiments for name in experiment} - set(BUDGETS))
    for name in ["online", "pretrain_epochs", "preset", *others, *BUDGETS]:
        if kinds([*names, name]) > kinds(names):
            names.append(name)
    return names
