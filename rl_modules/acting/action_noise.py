"""The random numbers that exploration uses in each step of the episodes that are played together."""

from collections.abc import Sequence

import numpy as np


class ActionNoise:
    """Each episode's come from its own generator, for `steps_at_once` steps in one call.

    In a large batch, a call for each episode and step would cost more than the simulator does.
    """

    def __init__(self, width: int, correlation: float, steps_at_once: int) -> None:
        self._width, self._correlation, self._steps_at_once = width, correlation, steps_at_once
        self._rngs: list[np.random.Generator] = []
        self._latest = np.zeros((0, width))
        self._ahead = np.zeros((0, 0, 0))  # [episodes, steps, both kinds of number]

    def __call__(self, rngs: Sequence[np.random.Generator]) -> tuple[np.ndarray, np.ndarray]:
        """Standard normal [episodes, width], correlated with the last step's, and uniform [episodes, 1 + width]."""
        goes_on, before = self._rows_before(list(rngs))
        if goes_on.all() and self._ahead.shape[1]:
            ahead = self._ahead[before]
        else:
            ahead = np.array([self._drawn(rng) for rng in rngs])
        normal, uniform = np.hsplit(ahead[:, 0], [self._width])
        renewed = (1 - self._correlation**2) ** 0.5
        normal[goes_on] = self._correlation * self._latest[before] + renewed * normal[goes_on]
        self._rngs, self._latest, self._ahead = list(rngs), normal, ahead[:, 1:]
        return normal, uniform

    def _rows_before(self, rngs: list[np.random.Generator]) -> tuple[np.ndarray, np.ndarray | slice]:
        """Which episodes took the last step too, and their rows in it."""
        if rngs == self._rngs:
            return np.ones(len(rngs), bool), slice(None)
        rows = {rng: row for row, rng in enumerate(self._rngs)}
        before = np.array([rows.get(rng, -1) for rng in rngs])
        return before >= 0, before[before >= 0]

    def _drawn(self, rng: np.random.Generator) -> np.ndarray:
        steps = self._steps_at_once
        return np.concatenate([rng.standard_normal((steps, self._width)), rng.random((steps, 1 + self._width))], 1)
