"""Reflections and shifts under which a task looks the same."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor


@dataclass(frozen=True)
class Affine:
    matrix: np.ndarray
    offset: np.ndarray

    def __call__(self, rows: Tensor) -> Tensor:
        """A row may hold several vectors side by side."""
        turned = rows.reshape(-1, len(self.matrix)) @ rows.new_tensor(self.matrix)
        offsets = np.tile(self.offset, rows.shape[-1] // len(self.offset))
        return turned.view_as(rows).add_(rows.new_tensor(offsets))


@dataclass(frozen=True)
class Reflection:
    """Maps a transition to another that the task could have produced, with the same reward."""

    obs: Affine
    goal: Affine
    action: Affine


@dataclass(frozen=True)
class Shift:
    """Moves the whole scene along one line, by up to these vectors in either sense."""

    obs: np.ndarray
    goal: np.ndarray


@dataclass(frozen=True)
class Symmetry:
    """Each sampled row takes each reflection with probability one half, and a uniform part of each shift."""

    reflections: tuple[Reflection, ...] = ()
    shifts: tuple[Shift, ...] = ()

    def __len__(self) -> int:
        return len(self.reflections) + len(self.shifts)
