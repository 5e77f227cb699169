"""One update: gradients of a slice, one allreduce, Adam. And the targets that trail it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from mpi_utils import flat
from mpi_utils.errors import BadInput
from mpi_utils.group import Group
from rl_modules.networks.families import Actor
from rl_modules.networks.trainable import Batch, Metrics, Trainable
from rl_modules.settings import setting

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
    """How target networks follow the trained ones. List it among the groups of a method that has targets."""

    polyak: float = setting(
        0.95,
        "when the target networks are updated, the share of their old weights that they keep",
        0,
        1,
        search="0.9,0.95,0.98,0.995",
    )
    target_step: str = setting(
        "cycle",
        "when to update the target networks: once per cycle, or after every gradient update",
        choices=("cycle", "update"),
    )


@dataclass(frozen=True)
class Averaging:
    policy_polyak: float = setting(
        0.0,
        "act with a moving average of the policy's weights, which keeps this share of itself at each update; "
        "0 acts with the policy itself",
        0,
        0.99999,
    )


@dataclass(frozen=True)
class EMA:
    """An exponential moving average: a copy that follows a network after every update, keeping `polyak` of itself."""

    network: nn.Module
    copy: Actor
    polyak: float


class FlatOptimizer:
    """Adam on one flat vector of a learner's parameters. It also moves the learner's targets, and any moving average.

    Every learner rank holds an identical one. A parameter that two networks share is trained at the rate of the one
    that comes later in `learning_rates`.
    """

    def __init__(self, learner: Trainable, learners: Group, average: EMA | None = None) -> None:
        self.learner, self.learners = learner, learners
        rates = learner.learning_rates()
        self.flat = flat.FlatParameters(list(rates))
        self.gradient, self.first_moment, self.second_moment = (torch.zeros_like(self.flat.values) for _ in range(3))
        self._gradient_views = self.flat.views(self.gradient)
        self.allreduce = flat.Allreduce(learners, self.gradient)
        self._adam_steps = [self.gradient.new_zeros(()) for _ in rates]
        self._adam_groups = []
        self._rates, self._rate_factor = list(rates.values()), 1.0
        # As tensors, the rates can change under a recorded update. A GPU's Adam reads them in float32.
        rate_type = torch.float64 if self.gradient.is_cpu else torch.float32
        for (network, rate), steps in zip(rates.items(), self._adam_steps, strict=True):
            span = self.flat.span(network)
            vectors = [
                [vector[span]] for vector in (self.flat.values, self.gradient, self.first_moment, self.second_moment)
            ]
            self._adam_groups.append((vectors, steps, self.gradient.new_full((), rate, dtype=rate_type)))
        self._followers: list[flat.FlatParameters] = []
        self._trailing = [pair for network, target in learner.targets() for pair in self._pairs(target, network)]
        self._averaged = self._pairs(average.copy, average.network) if average else []
        self._average_polyak = average.polyak if average else 0.0

    def _pairs(self, copy: nn.Module, network: nn.Module) -> list[tuple[Tensor, Tensor]]:
        """The tensors of a copy, each with the trained one that it follows: one pair, if nothing is shared."""
        followed = {parameter for follower in self._followers for parameter in follower.parameters}
        self._followers.append(follower := flat.FlatParameters([copy]))
        if (own := follower.vector_of(copy)) is not None and (trained := self.flat.vector_of(network)) is not None:
            return [(own, trained)]
        pairs = zip(copy.parameters(), network.parameters(), strict=True)
        return [
            (own.detach(), trained.detach()) for own, trained in pairs if own is not trained and own not in followed
        ]

    @cached_property
    def _skipped_parameters(self) -> int:
        delayed = list(self.learner.delayed())
        if delayed != list(self.learner.learning_rates())[: len(delayed)]:
            raise BadInput(f"{type(self.learner).__name__}.learning_rates() must list the delayed networks first.")
        return sum(len(self.flat.owned_by(network)) for network in delayed)

    @cached_property
    def allreduce_without_actor(self) -> flat.Allreduce:
        return flat.Allreduce(self.learners, self.gradient[self.flat.span(self.learner.delayed()[-1]).stop :])

    def moved_parameters(self) -> list[nn.Parameter]:
        """Those that it trains, and those of the targets and the average."""
        return [parameter for each in (self.flat, *self._followers) for parameter in each.parameters]

    def tensors(self) -> dict[str, torch.Tensor]:
        """All that an update changes, live: writing to them restores it."""
        tensors = {f"learner.{name}": tensor for name, tensor in self.learner.state_dict().items()}
        tensors |= {"first_moment": self.first_moment, "second_moment": self.second_moment}
        tensors |= {f"steps.{group}": steps for group, steps in enumerate(self._adam_steps)}
        return tensors | {f"average{number or ''}": copy for number, (copy, _) in enumerate(self._averaged)}

    def network_names(self) -> dict[nn.Module, str]:
        """The trained networks and their targets, each by its attribute in the learner."""
        attributes = {module: name for name, module in self.learner.named_modules()}
        networks = [*self.learner.learning_rates(), *(target for _, target in self.learner.targets())]
        return {network: attributes.get(network) or type(network).__name__ for network in networks}

    def differentiate(self, batch: Batch, weight: torch.Tensor, with_actor: bool = True) -> Metrics:
        """`weight` is this slice's share of the global batch, so the sum over learners is the global mean."""
        loss, metrics = self.learner.loss(batch) if with_actor else self.learner.loss_without_actor(batch)
        first = 0 if with_actor else self._skipped_parameters
        parameters, views = self.flat.parameters[first:], self._gradient_views[first:]
        # Passing the weight as `grad_outputs` would import sympy.
        trained = [parameter for parameter in parameters if parameter.requires_grad]
        gradients: Sequence[Any] = torch.autograd.grad(loss * weight, trained, allow_unused=True)
        if len(trained) < len(parameters) or any(gradient is None for gradient in gradients):
            gradients = self._with_zeros(parameters, dict(zip(trained, gradients, strict=True)), with_actor)
        torch._foreach_copy_(views, list(gradients))
        return {name: value.detach() for name, value in metrics.items()}

    def scale_rates(self, factor: float) -> None:
        """Later updates use this multiple of the learner's rates."""
        if factor != self._rate_factor:
            self._rate_factor = factor
            for (_, _, tensor), rate in zip(self._adam_groups, self._rates, strict=True):
                tensor.fill_(rate * factor)

    def descend(self, with_actor: bool = True) -> None:
        """A delayed actor is skipped, since a zero gradient would still move it through Adam's momentum."""
        groups = self._adam_groups[0 if with_actor else len(self.learner.delayed()) :]
        self.flat.pull()
        # The functional form: the optimiser class imports torch's compiler, which takes over a second.
        for (values, gradient, first, second), steps, rate in groups:
            if not len(values[0]):  # all its parameters are shared with later networks
                continue
            if decay := self.learner.weight_decay:
                values[0].addcmul_(values[0], rate, value=-decay)
            adam(
                values, gradient, first, second, [], [steps],
                fused=True, capturable=True, amsgrad=False, maximize=False,
                lr=rate, beta1=0.9, beta2=_BETA2, eps=self.learner.adam_eps, weight_decay=0,
            )  # fmt: skip
        self.flat.push()
        for copy, trained in self._averaged:
            copy.lerp_(trained, 1 - self._average_polyak)

    def _with_zeros(self, parameters: Sequence[Tensor], found: dict[Any, Any], with_actor: bool) -> list[Tensor]:
        """A parameter that the loss leaves out stays as it is. A whole network left out is surely a mistake."""
        for network in self.learner.learning_rates() if with_actor else ():
            trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
            if trained and all(found[parameter] is None for parameter in trained):
                name = self.network_names()[network]
                raise BadInput(
                    f"the loss of {type(self.learner).__name__} gives '{name}' no gradient, so it cannot learn."
                )
        return [torch.zeros_like(each) if found.get(each) is None else found[each] for each in parameters]

    def drop_denormals(self) -> None:
        """`flushing_denormals` reaches only the calling thread, and Adam may run on several."""
        for moment in (self.first_moment, self.second_moment):
            moment.masked_fill_(moment.abs() < torch.finfo(moment.dtype).tiny, 0)

    def adopt_moments(self, other: "FlatOptimizer") -> None:
        """Takes over Adam's memory from an optimiser of the same networks, which may be on another device."""
        own, theirs = ([each.first_moment, each.second_moment, *each._adam_steps] for each in (self, other))
        for tensor, values in zip(own, theirs, strict=True):
            tensor.copy_(values)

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

    optimizer: FlatOptimizer
    weight: torch.Tensor
    targets: TargetSettings
    with_actor: bool = True
    moves_targets: bool = True

    def first_half(self, batch: Batch) -> Metrics:
        return self.optimizer.differentiate(batch, self.weight, self.with_actor)

    def allreduce(self) -> None:
        (self.optimizer.allreduce if self.with_actor else self.optimizer.allreduce_without_actor)()

    def second_half(self) -> None:
        self.optimizer.descend(self.with_actor)
        if self.moves_targets and self.targets.target_step == "update":
            self.optimizer.move_targets(self.targets.polyak)

    def __call__(self, batch: Batch) -> Metrics:
        metrics = self.first_half(batch)
        self.allreduce()
        self.second_half()
        return metrics
