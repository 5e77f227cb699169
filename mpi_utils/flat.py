"""Parameters and gradients as single vectors, so that one collective or one optimiser call serves them all."""

from collections.abc import Sequence
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from mpi_utils.group import Group


class FlatParameters:
    """Moves the modules' parameters into one vector, of which they become views.

    A parameter that several of the modules share has one place, in the span of the last. One that already lives in
    another such vector is `borrowed`: it stays there, and `pull` and `push` copy it to its place here and back.
    """

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        owners = {parameter: module for module in modules for parameter in module.parameters()}
        self._owned = {module: [each for each in module.parameters() if owners[each] is module] for module in modules}
        self.parameters = [parameter for owned in self._owned.values() for parameter in owned]
        self.values = torch.cat([parameter.detach().flatten() for parameter in self.parameters])
        self.borrowed: list[tuple[Tensor, Tensor]] = []
        for parameter, view in zip(self.parameters, self.views(self.values), strict=True):
            if (home := _homes.get(id(parameter))) and home.holds(parameter):
                self.borrowed.append((parameter.detach(), view))
            else:
                parameter.data, _homes[id(parameter)] = view, self
        self._spans: dict[nn.Module, slice] = {}
        start = 0
        for module, owned in self._owned.items():
            stop = start + sum(parameter.numel() for parameter in owned)
            self._spans[module], start = slice(start, stop), stop

    def span(self, module: nn.Module) -> slice:
        return self._spans[module]

    def owned_by(self, module: nn.Module) -> list[nn.Parameter]:
        """The parameters in the module's span."""
        return self._owned[module]

    def holds(self, parameter: Tensor) -> bool:
        return parameter.untyped_storage().data_ptr() == self.values.untyped_storage().data_ptr()

    def vector_of(self, module: nn.Module) -> Tensor | None:
        """All of the module's live parameters, if they are one piece of this vector."""
        is_whole = module in self._owned and len(self._owned[module]) == len(list(module.parameters()))
        return self.values[self._spans[module]] if is_whole and not self.borrowed else None

    def views(self, vector: Tensor) -> list[Tensor]:
        """The vector cut into pieces shaped like the parameters."""
        pieces = vector.split([parameter.numel() for parameter in self.parameters])
        return [piece.view_as(parameter) for piece, parameter in zip(pieces, self.parameters, strict=True)]

    def pull(self) -> None:
        for parameter, view in self.borrowed:
            view.copy_(parameter)

    def push(self) -> None:
        for parameter, view in self.borrowed:
            parameter.copy_(view)


# By a parameter's id, which cannot be reused while its home, which refers to it, is alive.
_homes: WeakValueDictionary[int, FlatParameters] = WeakValueDictionary()


class Allreduce:
    """Sums one vector over a group, in place. A GPU's goes through pinned memory, so MPI need not know CUDA."""

    def __init__(self, group: "Group", vector: Tensor) -> None:
        self._group, self._vector = group, vector
        self._host = vector if vector.is_cpu else torch.empty_like(vector, device="cpu", pin_memory=vector.is_cuda)

    def __call__(self) -> None:
        if self._group.size == 1:
            return
        self._host.copy_(self._vector)  # on the CPU they are one tensor, and this does nothing
        self._group.sum_(self._host.numpy())
        self._vector.copy_(self._host, non_blocking=True)


def broadcast_module_(group: "Group", module: nn.Module) -> None:
    """Gives every rank the root's parameters."""
    broadcast_tensors_(group, [parameter.detach() for parameter in module.parameters()])


def broadcast_tensors_(group: "Group", tensors: Sequence[Tensor]) -> None:
    """Gives every rank the root's values, with one collective. The tensors may be on several devices."""
    vector = torch.cat([tensor.flatten().cpu() for tensor in tensors])
    group.broadcast_(vector.numpy())
    for tensor, piece in zip(tensors, vector.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.copy_(piece.view_as(tensor))
