"""Starts a new run from a saved policy."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from mpi_utils.errors import BadInput
from mpi_utils.normalizer import Normalizer
from rl_modules.acting.policy import Policy
from rl_modules.networks.factory import Actor
from rl_modules.networks.mlp import MLP
from rl_modules.networks.preprocessor import Preprocessor

# The saved statistics count as this many rows, so that new episodes do not shift what the policy reads.
_ROWS_BEHIND_STATISTICS = 1e6
_FIRST_LOG_DEVIATION = -1.5


@torch.no_grad()
def adopt_policy(
    saved: Policy, path: str, inputs: Preprocessor, normalizer: Normalizer, actors: Sequence[Actor]
) -> None:
    """A deterministic MLP may start a stochastic one, and the reverse. An entity policy may meet more objects."""
    if not saved.fits(inputs.sizes):
        raise BadInput(f"{path} has {saved.inputs.sizes}, but the task has {inputs.sizes}.")
    if (theirs := _make_up(saved.inputs, saved.actor)) != (own := _make_up(inputs, actors[0])):
        raise BadInput(f"{path} reads {theirs}, and this run {own}. Leave out the flags that set these.")
    for name, width in inputs.widths.items():
        if saved.inputs.widths[name] == width:
            mean, deviation = (saved.inputs.get_buffer(f"standardise.{name}.{part}") for part in ("mean", "deviation"))
            normalizer.assume(name, mean.numpy(), deviation.numpy(), _ROWS_BEHIND_STATISTICS)
    inputs.adopt(normalizer)
    for actor in actors:
        weight, bias = list(actor.parameters())[-2:]
        weight.zero_()
        bias.fill_(_FIRST_LOG_DEVIATION)
        for mine, learned in zip(actor.parameters(), saved.actor.parameters(), strict=True):
            rows = min(len(mine), len(learned))
            mine[:rows] = learned[:rows]


def _make_up(inputs: Preprocessor, actor: Actor) -> str:
    if isinstance(actor, MLP):
        return f"{', '.join(inputs.widths)} with layers of {actor.widths[1:-1]}"
    shape = actor.shape
    layers = shape.layers.widths(0, shape.outputs)[1:]
    return f"{shape.entities} with {replace(shape.settings, matching_init=0)} and layers of {layers}"
