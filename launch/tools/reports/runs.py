"""What a report reads of one run."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mpi_utils.errors import BadInput
from rl_modules.records.files import SUMMARY, read_config, read_metrics

SCORES = ("Test/success_rate", "Test/discounted_return")
SKILL_SCORES = ("Test/skill_separation", "Test/hausdorff_distance", "Test/normalised_variance")
RETURN_SCORES = ("Test/env_return",)  # of a task without a goal
COUNTS = ("env_steps", "updates", "wall_seconds")
# Digests in config.json of what the settings only name. The runs of earlier releases have neither.
CONTENTS = ("task_identity", "data_checksum")


@dataclass(frozen=True)
class Run:
    path: Path
    settings: dict[str, Any]
    rows: list[dict[str, Any]]
    finished: bool
    config: dict[str, Any] = field(default_factory=dict)

    @property
    def scores(self) -> tuple[str, ...]:
        """Those of its kind of run, of which the first is its headline."""
        return _scores_of(self.rows[-1])

    @property
    def facts(self) -> dict[str, Any]:
        """The settings, with the digests of the task and the data."""
        return self.settings | {name: self.config[name] for name in CONTENTS if self.config.get(name)}


def read_run(path: Path) -> Run:
    """Any metric that is not a finite number becomes NaN."""
    config, rows = read_config(path), read_metrics(path)
    for name in ("env", "method", "seed"):
        if name not in config["settings"]:
            raise BadInput(f"the settings of {path} have no '{name}'.")
    rows = [{name: value if _is_finite(value) else math.nan for name, value in row.items()} for row in rows]
    for number, row in enumerate(rows, 1):
        for name in _scores_of(row) + COUNTS:
            if name not in row or (name in COUNTS and math.isnan(row[name])):
                raise BadInput(f"row {number} of the metrics of {path} has no number '{name}'.")
    return Run(path, config["settings"], rows, (path / SUMMARY).exists(), config)


def _scores_of(row: dict[str, Any]) -> tuple[str, ...]:
    if SKILL_SCORES[0] in row:
        return SKILL_SCORES
    return RETURN_SCORES if RETURN_SCORES[0] in row and not row.keys() & SCORES else SCORES


def _is_finite(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
