"""What the update step asks of a reward."""

from typing import Protocol

from torch import Tensor

from her_modules.sampler import Transitions


class Reward(Protocol):
    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest reward; infinite where unknown."""

    def __call__(self, rows: Transitions) -> Tensor:
        """Float32 rewards [rows] for relabelled, raw transitions."""
