"""Starts a new run from a saved policy."""

from collections.abc import Sequence

import torch

from mpi_utils.errors import BadInput
from mpi_utils.normalizer import Normalizer
from rl_modules.networks.inputs import Inputs
from rl_modules.networks.mlp import MLP
from rl_modules.policy import Policy

# The saved statistics count as this many rows, so that new episodes do not shift what the policy reads.
_ROWS_BEHIND_STATISTICS = 1e6
_FIRST_LOG_DEVIATION = -1.5


@torch.no_grad()
def adopt_policy(saved: Policy, path: str, inputs: Inputs, normalizer: Normalizer, actors: Sequence[MLP]) -> None:
    """A deterministic policy may start a stochastic one, and the reverse."""
    if saved.inputs.sizes != inputs.sizes:
        raise BadInput(f"{path} has {saved.inputs.sizes}, but the task has {inputs.sizes}.")
    if saved.inputs.widths != inputs.widths or saved.actor.widths[:-1] != actors[0].widths[:-1]:
        raise BadInput(
            f"{path} reads {', '.join(saved.inputs.widths)} with layers of {saved.actor.widths[1:-1]}, and this run "
            f"{', '.join(inputs.widths)} with {actors[0].widths[1:-1]}. Leave out the flags that set these."
        )
    for name in inputs.widths:
        mean, deviation = (saved.inputs.get_buffer(f"standardise.{name}.{part}") for part in ("mean", "deviation"))
        normalizer.assume(name, mean.numpy(), deviation.numpy(), _ROWS_BEHIND_STATISTICS)
    inputs.adopt(normalizer)
    for actor in actors:
        weight, bias = list(actor.parameters())[-2:]
        weight.zero_()
        bias.fill_(_FIRST_LOG_DEVIATION)
        for own, theirs in zip(actor.parameters(), saved.actor.parameters(), strict=True):
            rows = min(len(own), len(theirs))
            own[:rows] = theirs[:rows]
