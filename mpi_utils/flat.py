"""Parameters and gradients as single vectors, so that one collective or one optimiser call serves them all."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from mpi_utils.group import Group


class FlatParameters:
    """Moves the modules' parameters into one vector, of which they become views."""

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        self.parameters = [parameter for module in modules for parameter in module.parameters()]
        self.values = torch.cat([parameter.detach().flatten() for parameter in self.parameters])
        for parameter, view in zip(self.parameters, self.views(self.values), strict=True):
            parameter.data = view
        self._spans: dict[nn.Module, slice] = {}
        start = 0
        for module in modules:
            stop = start + sum(parameter.numel() for parameter in module.parameters())
            self._spans[module], start = slice(start, stop), stop

    def span(self, module: nn.Module) -> slice:
        return self._spans[module]

    def views(self, vector: Tensor) -> list[Tensor]:
        """The vector cut into pieces shaped like the parameters."""
        pieces = vector.split([parameter.numel() for parameter in self.parameters])
        return [piece.view_as(parameter) for piece, parameter in zip(pieces, self.parameters, strict=True)]


class Allreduce:
    """Sums one vector over a group, in place. A GPU's goes through pinned memory, so MPI need not know CUDA."""

    def __init__(self, group: "Group", vector: Tensor) -> None:
        self._group, self._vector = group, vector
        self._host = torch.empty_like(vector, device="cpu", pin_memory=True) if vector.is_cuda else vector

    def __call__(self) -> None:
        if self._group.size == 1:
            return
        self._host.copy_(self._vector)  # on the CPU they are one tensor, and this does nothing
        self._group.sum_(self._host.numpy())
        self._vector.copy_(self._host, non_blocking=True)


def broadcast_module_(group: "Group", module: nn.Module) -> None:
    """Gives every rank the root's parameters."""
    parameters = [parameter.detach() for parameter in module.parameters()]
    vector = torch.cat([parameter.flatten() for parameter in parameters]).cpu()
    group.broadcast_(vector.numpy())
    for parameter, piece in zip(parameters, vector.split([p.numel() for p in parameters]), strict=True):
        parameter.copy_(piece.view_as(parameter))
