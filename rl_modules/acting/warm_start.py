"""Starts a new run from a saved policy."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import torch

from mpi_utils.errors import BadInput
from mpi_utils.normalizer import Normalizer
from rl_modules.acting.policy import Policy
from rl_modules.networks.eit import EIT
from rl_modules.networks.entity_network import EntityNetwork
from rl_modules.networks.families import Actor
from rl_modules.networks.mlp import MLP
from rl_modules.networks.preprocessor import Preprocessor
from rl_modules.networks.single_goal import SingleGoal

_FIRST_LOG_DEVIATION = -1.5


@torch.no_grad()
def adopt_policy(
    saved: Policy, path: str, inputs: Preprocessor, normalizer: Normalizer, actors: Sequence[Actor]
) -> None:
    """A deterministic MLP may start a stochastic one, and the reverse. An entity policy may meet more objects."""
    if not saved.fits(inputs.sizes):
        raise BadInput(f"{path} has {saved.inputs.sizes}, but the task has {inputs.sizes}.")
    if (theirs := _make_up(saved.inputs, saved.actor)) != (own := _make_up(inputs, actors[0])):
        raise BadInput(
            f"{path} reads {theirs}, and this run {own}. Leave out the flags that set these, and use a method "
            "with the same kind of actor."
        )
    for name, width in inputs.widths.items():
        if saved.inputs.widths[name] == width:
            mean, deviation = (saved.inputs.get_buffer(f"standardise.{name}.{part}") for part in ("mean", "deviation"))
            normalizer.assume(name, mean.numpy(), deviation.numpy())  # new episodes then hardly shift them
    inputs.adopt(normalizer)
    if inputs.differences and saved.inputs.differences:
        inputs.differences.load_state_dict(saved.inputs.differences.state_dict())
    for actor in actors:
        if not _has_known_layers(actor):
            _load_whole(saved.actor, actor, path, inputs)
            continue
        weight, bias = list(actor.parameters())[-2:]
        weight.zero_()
        bias.fill_(_FIRST_LOG_DEVIATION)
        for mine, learned in zip(actor.parameters(), saved.actor.parameters(), strict=True):
            rows = min(len(mine), len(learned))
            mine[:rows] = learned[:rows]


def _has_known_layers(actor: Actor) -> bool:
    return type(actor) in (MLP, EIT, SingleGoal)


def _load_whole(saved: Actor, actor: Actor, path: str, inputs: Preprocessor) -> None:
    """Of a user's own actor nothing is known, so the saved one must be the very same network."""
    states = torch.linspace(-2, 2, 8 * inputs.width).view(8, -1)
    with suppress(RuntimeError):  # the tensors do not fit
        actor.load_state_dict(saved.state_dict())
        if torch.allclose(actor(states.to(inputs.action_low.device)).cpu(), saved(states), rtol=1e-3, atol=1e-4):
            return
    raise BadInput(f"the actor in {path} is not the same network as this run's {type(actor).__name__}.")


def _make_up(inputs: Preprocessor, actor: Actor) -> str:
    pairs = inputs.settings.close_columns
    read = ", ".join([*inputs.widths, f"{pairs} pairs of close columns"] if pairs else inputs.widths)
    if isinstance(actor, MLP) and _has_known_layers(actor):
        layers = f"{actor.activation} layers of {actor.widths[1:-1]}" + (" and LayerNorm" if actor.norms else "")
        return f"{read} with {layers}"
    if isinstance(actor, EntityNetwork) and _has_known_layers(actor):
        widths = actor.shape.layers.widths(0, actor.shape.outputs)[1:]
        return f"{actor.shape.entities} with {replace(actor.shape.settings, matching_init=0)} and layers of {widths}"
    return f"{read} with an actor of its method's own"
