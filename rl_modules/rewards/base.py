"""What the update step asks of a reward."""

from typing import Protocol

from torch import Tensor

from her_modules.transitions import Transitions


class Reward(Protocol):
    """The training reward of sampled transitions. It is computed after relabelling, for many batches at once.

    It may declare `reads_fields`, the fields of the transitions that it reads. If it does not, all are gathered.
    """

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest reward; infinite where unknown."""

    def __call__(self, rows: Transitions) -> Tensor:
        """Float32 rewards [rows] for relabelled, raw transitions."""
