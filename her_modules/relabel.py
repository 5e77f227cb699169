"""Hindsight relabelling (Andrychowicz et al. 2017, arXiv 1707.01495): whose achieved goal a step is given.

A strategy maps steps, their episodes' lengths and uniform draws to rows of the same episodes. Step t's own outcome
is row t + 1, and the last row is `length`. Strategies know no reward.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

STRATEGIES: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]] = {
    "future": lambda step, length, draw: step + 1 + (draw * (length - step)).astype(np.int64),
    "final": lambda step, length, draw: length,
    "episode": lambda step, length, draw: 1 + (draw * length).astype(np.int64),
    "none": lambda step, length, draw: step + 1,
}


@dataclass(frozen=True)
class Relabeller:
    strategy: str = "future"
    share: float = 0.8
    # Rows that then take an unrelated row's goal: one it achieved if they were relabelled, else the one it was set.
    other_share: float = 0.0
    # Of the rows that are not relabelled, those whose goal is put between their own and a hindsight goal.
    blended_share: float = 0.0

    def __call__(
        self, step: np.ndarray, length: np.ndarray, coin: np.ndarray, draw: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which steps take a hindsight goal, and its offset in rows from the step's outcome (0 if none is read)."""
        relabelled = coin < (0 if self.strategy == "none" else self.share)
        looks_back = relabelled | (self.blend(coin) > 0)
        return relabelled, np.where(looks_back, STRATEGIES[self.strategy](step, length, draw) - step - 1, 0)

    def blend(self, coin: np.ndarray) -> np.ndarray:
        """The hindsight goal's part in each goal that is not relabelled outright: uniform if blended, else 0."""
        span = (1 - self.share) * self.blended_share if self.share and self.strategy != "none" else 0
        past = coin - self.share
        return np.divide(past, span, out=np.zeros_like(coin), where=(past >= 0) & (past < span)).astype(np.float32)
