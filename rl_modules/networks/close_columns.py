"""Differences between observation columns that often coincide, as the places of a hand and of what it holds do.

A grasp turns on a few millimetres between two numbers that each range over a table. A small network is slow to find
that difference by itself, and a task's observation may not include it.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from her_modules.episodes import Episodes

MOST_COLUMNS = 200
_ROWS = 4000
_OFTEN = 0.1  # of the rows
_CLOSER_THAN_BY_CHANCE = 4
_UNIT, _NO_WIDTH = 0.5, 0.01  # in standard deviations of the difference


class Pair(NamedTuple):
    first: int
    second: int
    usual: float  # the difference where the two coincide
    unit: float
    slope: float = 1.0  # the first column's units in one of the second's. Never negative


class Differences(nn.Module):
    """Magnifies the differences of up to `count` pairs of columns. The places of missing pairs hold 0."""

    matrix: Tensor
    offset: Tensor

    def __init__(self, columns: int, count: int, clip_range: float) -> None:
        super().__init__()
        self.clip_range = clip_range
        self.register_buffer("matrix", torch.zeros(columns, count))
        self.register_buffer("offset", torch.zeros(count))

    def forward(self, obs: Tensor) -> Tensor:
        # This is `obs @ self.matrix`, whose rounding would swamp the difference where the host allows TF32.
        (scale, first), (other, second) = self.matrix.max(0), self.matrix.min(0)
        difference = obs.index_select(-1, first) + obs.index_select(-1, second) * (other / scale.clamp(min=1e-30))
        return (difference * scale - self.offset).clamp(-self.clip_range, self.clip_range)

    def fit(self, datasets: list[Episodes]) -> list[Pair]:
        """Takes the pairs that coincide most in the data, and returns them."""
        spread = [(each, each.rows()) for each in datasets]
        obs = np.vstack([each.obs[rows[:: max(1, len(rows) * len(spread) // _ROWS)]] for each, rows in spread])
        repeated = earlier_frames(datasets[0])
        pairs = [pair for pair in close_pairs(obs) if not repeated[[pair.first, pair.second]].any()][: len(self.offset)]
        self.adopt(pairs)
        return pairs

    def adopt(self, pairs: list[Pair]) -> None:
        """As many of them as there is room for."""
        self.matrix.zero_()
        self.offset.zero_()
        for place, (first, second, usual, unit, slope) in enumerate(pairs[: len(self.offset)]):
            self.matrix[second, place] = -slope / unit
            self.matrix[first, place], self.offset[place] = 1 / unit, usual / unit


def earlier_frames(episodes: Episodes) -> np.ndarray:
    """[columns] which only repeat what another held one step before. Each is close to that one, whatever is touched."""
    rows = episodes.step_rows()[:_ROWS]
    before, after = episodes.obs[rows], episodes.obs[rows + 1]
    changes = (before != after).any(0)
    return np.array([(changes & (before == column[:, None]).all(0)).any() for column in after.T], bool)


def close_pairs(obs: np.ndarray) -> list[Pair]:
    """The columns whose difference keeps to a far narrower range than it does between unrelated rows, closest first."""
    obs = obs.astype(np.float64)
    unrelated, found = np.random.default_rng(0).permutation(obs), []
    for first in range(obs.shape[1] - 1):
        differences = obs[:, first, None] - obs[:, first + 1 :]
        (width, usual), deviation = _densest(differences), differences.std(0)
        by_chance, _ = _densest(obs[:, first, None] - unrelated[:, first + 1 :])
        # Two columns that both mostly rest coincide by chance too, and a copy of a column adds nothing.
        width, is_copy = width + _NO_WIDTH * deviation, deviation <= 1e-3 * obs[:, first].std()
        for at in np.flatnonzero((by_chance > _CLOSER_THAN_BY_CHANCE * width) & ~is_copy):
            pair = Pair(first, first + 1 + int(at), float(usual[at]), float(_UNIT * deviation[at]))
            found.append((width[at] / by_chance[at], pair))
    return [pair for _, pair in sorted(found)]


def _densest(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the width and the middle of the narrowest range that holds the share `_OFTEN` of its rows."""
    ordered, held = np.sort(values, 0), max(1, int(_OFTEN * len(values)))
    widths = ordered[held:] - ordered[:-held]
    start, columns = widths.argmin(0), np.arange(values.shape[1])
    return widths[start, columns], ordered[start, columns] + widths[start, columns] / 2
