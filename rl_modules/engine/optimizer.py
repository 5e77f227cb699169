"""One update: gradients of a slice, one allreduce, Adam. And the targets that trail it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import nn
from torch.optim.adam import adam

from mpi_utils import flat
from rl_modules.learners.base import Batch, Metrics, Trainable
from rl_modules.networks.factory import Actor
from rl_modules.settings import setting

if TYPE_CHECKING:
    from mpi_utils.group import Group

_BETA2 = 0.999


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Adam's moments for dead units decay into denormals, which are many times slower to compute with.

    Keep other code out of the block: scipy's KDTree, for one, crashes in this mode.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@dataclass(frozen=True)
class TargetSettings:
    polyak: float = setting(0.95, "share of a target network that each target step keeps", 0, 1)
    target_step: str = setting("cycle", "targets move after each", choices=("cycle", "update"))


@dataclass(frozen=True)
class EMA:
    """A copy that follows a trained network after every update, keeping `polyak` of itself."""

    network: nn.Module
    copy: Actor
    polyak: float


class FlatOptimizer:
    """Owns a learner's flat parameters and optimiser state, which are the same on every learner rank."""

    def __init__(self, learner: Trainable, learners: "Group", average: EMA | None = None) -> None:
        self.learner, self.learners = learner, learners
        rates = learner.learning_rates()
        self.flat = flat.FlatParameters(list(rates))
        self.gradient, self.first_moment, self.second_moment = (torch.zeros_like(self.flat.values) for _ in range(3))
        self._gradient_views = self.flat.views(self.gradient)
        self.allreduce = flat.Allreduce(learners, self.gradient)
        self._adam_steps = [self.gradient.new_zeros(()) for _ in rates]
        self._adam_groups = []
        for (network, rate), steps in zip(rates.items(), self._adam_steps, strict=True):
            span = self.flat.span(network)
            vectors = [
                [vector[span]] for vector in (self.flat.values, self.gradient, self.first_moment, self.second_moment)
            ]
            self._adam_groups.append((vectors, steps, rate))
        self._trailing = [self._vectors(target, network) for network, target in learner.targets()]
        self._average = (*self._vectors(average.copy, average.network), average.polyak) if average else None

    def _vectors(self, copy: nn.Module, network: nn.Module) -> tuple[torch.Tensor, torch.Tensor]:
        return flat.FlatParameters([copy]).values, self.flat.values[self.flat.span(network)]

    @cached_property
    def _skipped_parameters(self) -> int:
        return sum(len(list(network.parameters())) for network in self.learner.delayed())

    @cached_property
    def allreduce_without_actor(self) -> flat.Allreduce:
        return flat.Allreduce(self.learners, self.gradient[self.flat.span(self.learner.delayed()[-1]).stop :])

    def tensors(self) -> dict[str, torch.Tensor]:
        """All that an update changes, live: writing to them restores it."""
        tensors = {f"learner.{name}": tensor for name, tensor in self.learner.state_dict().items()}
        tensors |= {"first_moment": self.first_moment, "second_moment": self.second_moment}
        tensors |= {f"steps.{group}": steps for group, steps in enumerate(self._adam_steps)}
        return tensors | ({"average": self._average[0]} if self._average else {})

    def differentiate(self, batch: Batch, weight: torch.Tensor, with_actor: bool = True) -> Metrics:
        """`weight` is this slice's share of the global batch, so the sum over learners is the global mean."""
        loss, metrics = self.learner.loss(batch) if with_actor else self.learner.loss_without_actor(batch)
        first = 0 if with_actor else self._skipped_parameters
        # Passing the weight as `grad_outputs` would import sympy.
        gradients = torch.autograd.grad(loss * weight, self.flat.parameters[first:])
        torch._foreach_copy_(self._gradient_views[first:], gradients)
        return {name: value.detach() for name, value in metrics.items()}

    def descend(self, with_actor: bool = True, rate_factor: float = 1.0) -> None:
        """A delayed actor is skipped, since a zero gradient would still move it through Adam's momentum."""
        groups = self._adam_groups[0 if with_actor else len(self.learner.delayed()) :]
        # The functional form: the optimiser class imports torch's compiler, which takes over a second.
        for (values, gradient, first, second), steps, rate in groups:
            adam(
                values, gradient, first, second, [], [steps],
                fused=True, capturable=True, amsgrad=False, maximize=False,
                lr=rate * rate_factor, beta1=0.9, beta2=_BETA2, eps=self.learner.adam_eps, weight_decay=0,
            )  # fmt: skip
        if self._average:
            copy, trained, polyak = self._average
            copy.lerp_(trained, 1 - polyak)

    def forget(self) -> None:
        """Makes the optimiser as new."""
        for tensor in (self.first_moment, self.second_moment, *self._adam_steps):
            tensor.zero_()

    def norms(self) -> list[dict[str, float]]:
        """Of each network. The gradient's is the root mean square over Adam's memory, about 1000 updates."""
        return [
            {
                "weight": float(values.norm()),
                "gradient": float(second.sum() / (1 - _BETA2 ** steps.clamp(min=1))) ** 0.5,
            }
            for ((values,), _, _, (second,)), steps, _ in self._adam_groups
        ]

    def move_targets(self, polyak: float) -> None:
        for target, trained in self._trailing:
            target.lerp_(trained, 1 - polyak)


@dataclass(frozen=True)
class UpdateStep:
    """An update as two halves that never touch the host, with the allreduce between them."""

    update: FlatOptimizer
    weight: torch.Tensor
    targets: TargetSettings
    with_actor: bool = True
    moves_targets: bool = True
    rate_factor: float = 1.0

    def first_half(self, batch: Batch) -> Metrics:
        return self.update.differentiate(batch, self.weight, self.with_actor)

    def allreduce(self) -> None:
        (self.update.allreduce if self.with_actor else self.update.allreduce_without_actor)()

    def second_half(self) -> None:
        self.update.descend(self.with_actor, self.rate_factor)
        if self.moves_targets and self.targets.target_step == "update":
            self.update.move_targets(self.targets.polyak)

    def __call__(self, batch: Batch) -> Metrics:
        metrics = self.first_half(batch)
        self.allreduce()
        self.second_half()
        return metrics
