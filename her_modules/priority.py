"""Which episodes are worth replaying more often, judged by how they moved the achieved goal and not by any reward."""

from dataclasses import dataclass

import numpy as np

from her_modules.episodes import Episodes

_GLANCES = np.linspace(0.2, 1, 5)  # the points of an episode at which its movement is read
_FEW = 10  # keeps a direction seen once or twice from taking its whole part


@dataclass(frozen=True)
class MovementPriority:
    """Episodes that moved the achieved goal by more than `distance` are drawn `weight` times as often, on average.

    With `balanced`, each direction (an axis and a sense) gets an equal part of their weight, so that the first few
    lifts are not lost among many pushes.
    """

    weight: float = 1.0
    distance: float = 0.0
    balanced: bool = False

    def __call__(self, episodes: Episodes) -> np.ndarray:
        weights = np.ones(len(episodes))
        if self.weight == 1 and not self.balanced:
            return weights
        rows = episodes.starts + np.rint(_GLANCES[:, None] * episodes.lengths).astype(np.int64)
        shift = episodes.achieved.take(rows, 0) - episodes.achieved.take(episodes.starts, 0)
        senses = np.hstack([shift.max(0) > self.distance, shift.min(0) < -self.distance])
        moved = senses.any(1)
        if self.balanced and moved.any():
            rarity = senses[moved] @ (1 / (senses.sum(0) + _FEW))
            weights[moved] = rarity / rarity.mean()
        weights[moved] *= self.weight
        return weights
