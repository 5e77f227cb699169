"""Reflections under which a task looks the same."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Affine:
    matrix: np.ndarray
    offset: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.matrix + self.offset


@dataclass(frozen=True)
class Reflection:
    """Maps a transition to another that the task could have produced, with the same reward."""

    obs: Affine
    goal: Affine
    action: Affine
