"""What a search tries to improve. Optuna always maximises, so whatever should be small is given to it negated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mpi_utils.errors import BadInput, unknown_name
from rl_modules.run.resumable import Row

SUCCESS = "Test/success_rate"


@dataclass(frozen=True)
class Objective:
    """A run's final value of a metric, or with `success` the work until it first scores that success rate."""

    metric: str | None = (
        None  # by default the run's first Test/ score: success, the return, or the separation of skills
    )
    minimise: bool = False
    success: float | None = None

    def settings(self) -> dict[str, Any]:
        return {"stop_at_success": self.success}

    def progress(self, row: Row) -> float:
        """How well a run is doing at one evaluation. Trials are pruned by this."""
        return -row[self._key(row)] if self.minimise else float(row[self._key(row)])

    def value(self, rows: Sequence[Row]) -> float:
        """A run that never got there counts as needing up to twice its work, and the more the further off it stayed."""
        if self.success is None:
            return self.progress(rows[-1])
        return -work_of(rows[-1]) * (2 - min(max(row[SUCCESS] for row in rows) / self.success, 1))

    def describe(self, rows: Sequence[Row]) -> str:
        last = rows[-1]
        if self.success is None:
            return f"{self._key(last).removeprefix('Test/')} {last[self._key(last)]:.3g}"
        work = f"{work_of(last):,} {'steps' if last['env_steps'] else 'updates'}"
        return f"solved in {work}" if last[SUCCESS] >= self.success else f"not solved in {work} ({last[SUCCESS]:.2f})"

    def _key(self, row: Row) -> str:
        if self.metric and self.metric not in row:
            raise UnknownMetric(str(unknown_name("metric", self.metric, row)))
        return self.metric or next(name for name in row if name.startswith("Test/"))


class UnknownMetric(BadInput):
    """No trial could be scored, so this ends the search and not just one trial."""


def work_of(row: Row) -> int:
    """Environment steps, or updates in a run that takes none."""
    return int(row["env_steps"] or row["updates"])
