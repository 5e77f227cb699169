"""Prioritised replay (Schaul et al. 2016, arXiv 1511.05952): steps with large TD errors are drawn more often."""

from typing import NamedTuple

import numpy as np

from her_modules.episodes import Episodes

_SMALLEST = 1e-6
_STEPS_AT_ONCE = 200_000


class Table(NamedTuple):
    """One entry for each step, in episode order."""

    edges: np.ndarray  # cumulative chances, not normalised
    importance: np.ndarray


class ErrorPriority:
    """A sum tree of two levels: cumulative chances within each episode, and over the episodes' totals.

    A cycle's batches are drawn together, so the sums are brought up to date once a cycle, where they have changed.
    """

    def __init__(self, rows: int, alpha: float, beta: float) -> None:
        self.alpha, self.beta = alpha, beta
        self.priorities, self._largest = np.zeros(rows, np.float32), np.ones(1, np.float32)
        self._known_episodes = np.zeros(1, np.int64)
        # These follow from the priorities. An episode's least chance is kept at its first row.
        self._sums, self._least = np.zeros(rows), np.zeros(rows)
        self._changed: list[np.ndarray] | None = None  # rows refreshed since they were last summed; None is all

    def arrays(self) -> dict[str, np.ndarray]:
        return {"priorities": self.priorities, "largest": self._largest, "known_episodes": self._known_episodes}

    def totals(self, episodes: Episodes) -> np.ndarray:
        """The summed chance of each episode's steps. Call it before `steps`, whenever anything has changed."""
        is_stale = np.full(len(episodes), self._changed is None)
        is_stale[len(episodes) - self._admit(episodes) :] = True
        if self._changed:
            order = np.argsort(episodes.starts, kind="stable")
            rows = np.sort(np.concatenate(self._changed))
            is_stale[order[np.searchsorted(episodes.starts[order], rows, side="right") - 1]] = True
        self._changed, stale = [], episodes.select(is_stale)
        at_once = max(1, _STEPS_AT_ONCE // int(stale.lengths.max(initial=1)))
        for first in range(0, len(stale), at_once):
            self._sum(stale.select(slice(first, first + at_once)))
        self._least_of_all = self._least[episodes.starts].min()
        return self._sums.take(episodes.starts + episodes.lengths - 1)

    def steps(self, starts: np.ndarray, lengths: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The step of each episode that a uniform draw falls on, and its importance weight."""
        low, high = starts, starts + lengths - 1
        wanted = draws * self._sums[high]
        while (searching := low < high).any():
            middle = (low + high) // 2
            is_later = searching & (self._sums[middle] <= wanted)
            low, high = np.where(is_later, middle + 1, low), np.where(is_later, high, middle)
        return low - starts, ((self._least_of_all / self._chances(low)) ** self.beta).astype(np.float32)

    def _admit(self, episodes: Episodes) -> int:
        """Gives new steps the largest priority so far, and counts their episodes."""
        new = episodes.since(int(self._known_episodes[0]))
        self.priorities[new.rows()] = self._largest
        self._known_episodes[0] = episodes.dropped + len(episodes)
        return len(new)

    def _chances(self, rows: np.ndarray) -> np.ndarray:
        return self.priorities.take(rows).astype(np.float64) ** self.alpha

    def _sum(self, episodes: Episodes) -> None:
        """Each episode is summed on its own, so a resumed run, which sums them all anew, rounds alike."""
        steps = np.minimum(np.arange(episodes.lengths.max()), episodes.lengths[:, None] - 1)
        rows, is_step = episodes.starts[:, None] + steps, steps == np.arange(steps.shape[1])
        chances = self._chances(rows)
        self._sums[rows[is_step]], self._least[episodes.starts] = chances.cumsum(1)[is_step], chances.min(1)

    def table(self, episodes: Episodes, episode_weights: np.ndarray) -> Table:
        """Every step's chance at once, which is slow. Importance undoes the priorities, not `episode_weights`."""
        self._admit(episodes)
        self._changed = None
        chances = self.priorities[episodes.step_rows()].astype(np.float64) ** self.alpha
        edges = np.cumsum(chances * np.repeat(episode_weights, episodes.lengths))
        return Table(edges, ((chances.min() / chances) ** self.beta).astype(np.float32))

    def refresh(self, rows: np.ndarray, errors: np.ndarray) -> None:
        """A row that is named twice keeps its last error."""
        self.priorities[rows] = errors + _SMALLEST
        if self._changed is not None:
            self._changed.append(rows)
        self._largest[0] = (errors + _SMALLEST).max(initial=self._largest[0])
