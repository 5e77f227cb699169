"""Prioritised replay (Schaul et al. 2016, arXiv 1511.05952): steps with large TD errors are drawn more often."""

from typing import NamedTuple

import numpy as np

from her_modules.episodes import Episodes

_SMALLEST = 1e-6


class Table(NamedTuple):
    """One entry for each step, in episode order."""

    edges: np.ndarray  # cumulative chances, not normalised
    importance: np.ndarray


class ErrorPriority:
    """A cycle's batches are drawn together, so one cumulative sum per cycle does the job of a sum tree."""

    def __init__(self, rows: int, alpha: float, beta: float) -> None:
        self.alpha, self.beta = alpha, beta
        self.priorities, self._largest = np.zeros(rows, np.float32), np.ones(1, np.float32)
        self._known_episodes = np.zeros(1, np.int64)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"priorities": self.priorities, "largest": self._largest, "known_episodes": self._known_episodes}

    def table(self, episodes: Episodes, episode_weights: np.ndarray) -> Table:
        """New steps get the largest priority so far. Importance undoes the priorities, not `episode_weights`."""
        self.priorities[episodes.since(int(self._known_episodes[0])).rows()] = self._largest
        self._known_episodes[0] = episodes.dropped + len(episodes)
        chances = self.priorities[episodes.step_rows()].astype(np.float64) ** self.alpha
        edges = np.cumsum(chances * np.repeat(episode_weights, episodes.lengths))
        return Table(edges, ((chances.min() / chances) ** self.beta).astype(np.float32))

    def refresh(self, rows: np.ndarray, errors: np.ndarray) -> None:
        """A row that is named twice keeps its last error."""
        self.priorities[rows] = errors + _SMALLEST
        self._largest[0] = (errors + _SMALLEST).max(initial=self._largest[0])
