"""What the update step asks of a reward."""

from typing import Protocol

import numpy as np

from her_modules.sampler import Transitions


class Reward(Protocol):
    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest reward; infinite where unknown."""

    def __call__(self, rows: Transitions[np.ndarray]) -> np.ndarray:
        """Float32 rewards [rows] for relabelled, raw transitions."""
