"""Running means and deviations that all ranks share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from mpi_utils.group import Group

_MANY_ROWS = 1e6


class Normalizer:
    """Float64 moments of several named features. Every row counts once, whichever rank saw it."""

    def __init__(self, widths: dict[str, int]) -> None:
        edges = np.cumsum([0, *widths.values()])
        self._spans = {name: slice(edges[i], edges[i + 1]) for i, name in enumerate(widths)}
        self.count, self.mean, self.squared_deviations = np.zeros((3, edges[-1]))

    def merge(self, group: "Group", chunks: Iterable[dict[str, np.ndarray]]) -> None:
        """Adds every rank's rows, with one allreduce. A rank may have none."""
        group.sum_(sums := self.sums_of(chunks))
        self.add(sums)

    def sums_of(self, chunks: Iterable[dict[str, np.ndarray]]) -> np.ndarray:
        """What `add` needs of these rows. The sums of several ranks may be added together first."""
        # Sums about the current mean, which all ranks know, lose less to cancellation than raw sums.
        sums = np.zeros((3, len(self.mean)))
        for chunk in chunks:
            for name, rows in chunk.items():
                span = self._spans[name]
                centred = rows - self.mean[span]
                sums[0, span] += len(rows)
                sums[1, span] += centred.sum(0)
                sums[2, span] += np.square(centred).sum(0)
        return sums

    def add(self, sums: np.ndarray) -> None:
        self.count += sums[0]
        shift = sums[1] / np.maximum(self.count, 1)
        self.mean += shift
        self.squared_deviations += sums[2] - shift * sums[1]

    def assume(self, name: str, mean: np.ndarray, deviation: np.ndarray, count: float = _MANY_ROWS) -> None:
        """Replaces a feature's moments, as though `count` rows had given these."""
        span = self._spans[name]
        self.count[span], self.mean[span], self.squared_deviations[span] = count, mean, count * np.square(deviation)

    def freeze(self) -> None:
        """Makes the present moments count as so many rows that new episodes hardly shift what a policy reads."""
        for name in self._spans:
            self.assume(name, *self.moments(name))

    def forget(self) -> None:
        for array in self.arrays().values():
            array[:] = 0

    def arrays(self) -> dict[str, np.ndarray]:
        return {"count": self.count, "mean": self.mean, "squared_deviations": self.squared_deviations}

    def moments(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The feature's mean and standard deviation."""
        span = self._spans[name]
        variance = self.squared_deviations[span] / np.maximum(self.count[span], 1)
        return self.mean[span], np.sqrt(np.maximum(variance, 0))
