"""How an actor is described in a policy file, and built again from there, whatever its class."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

from torch import nn

from mpi_utils.errors import BadInput
from rl_modules.envs.entities import Entities
from rl_modules.networks.clipped import ClippedMean
from rl_modules.networks.eit import EIT
from rl_modules.networks.entity_network import EntityNetwork, EntitySettings, Shape
from rl_modules.networks.families import entity_network
from rl_modules.networks.graph_actor import GraphActor, trace
from rl_modules.networks.hierarchies import CodedHierarchy, FlowHierarchy, MixtureHierarchy
from rl_modules.networks.mlp import MLP, NetworkSettings
from rl_modules.networks.single_goal import SingleGoal
from rl_modules.settings.user_modules import reference_to

Described = dict[str, Any]
ActorClass = TypeVar("ActorClass", bound=type[nn.Module])


class ActorKind(NamedTuple):
    actor: type[nn.Module]
    build: Callable[[Described], nn.Module]


def _mlp(described: Described) -> MLP:
    return MLP(described["widths"], described.get("layer_norm", False), described.get("activation", "relu"))


def _over_entities(described: Described) -> EntityNetwork:
    settings, layers = EntitySettings(**described["settings"]), NetworkSettings(**described["layers"])
    return entity_network(Shape(Entities(**described["entities"]), settings, layers, described["outputs"]))


def _by_keywords(actor: type[nn.Module]) -> ActorKind:
    return ActorKind(actor, lambda described: actor(**_without_kind(described)))


_OWN_KINDS = {
    "mlp": ActorKind(MLP, _mlp),
    "eit": ActorKind(EIT, _over_entities),
    "smorl": ActorKind(SingleGoal, _over_entities),
    "graph": ActorKind(GraphActor, GraphActor),
    "clipped mean": _by_keywords(ClippedMean),
    "coded hierarchy": _by_keywords(CodedHierarchy),
    "flow hierarchy": _by_keywords(FlowHierarchy),
    "mixture hierarchy": _by_keywords(MixtureHierarchy),
}
USERS_KINDS: dict[str, ActorKind] = {}


def actor_kind(name: str) -> Callable[[ActorClass], ActorClass]:
    """Registers an actor's class under a name, so that a policy file loads as that class again.

    The class needs `describe()`, which returns the keyword arguments that build it, as plain values. Its module must
    be imported before such a file is loaded. Most actors need none of this: they are saved as a graph of operations.
    """

    def register(actor: ActorClass) -> ActorClass:
        taken = (_OWN_KINDS | USERS_KINDS).get(name)
        if taken and reference_to(taken.actor) != reference_to(actor):  # a notebook may run its cell again
            raise BadInput(f"the actor kind '{name}' already stands for {reference_to(taken.actor)}. Rename yours.")
        USERS_KINDS[name] = _by_keywords(actor)
        return actor

    return register


def describe(actor: nn.Module, width: int | None = None) -> Described:
    """The actor as plain values, without its weights. `width` is that of the states which it reads.

    Only the registered class itself has a kind. A subclass may compute something else, so it is saved as a graph.
    """
    for name, kind in (_OWN_KINDS | USERS_KINDS).items():
        if type(actor) is kind.actor:
            return {**cast(Any, actor).describe(), "kind": name}
    return describe_as_graph(actor, width or cast(Any, actor).widths[0])


def describe_as_graph(actor: nn.Module, width: int) -> Described:
    return {**trace(actor, width), "kind": "graph"}


def from_description(described: Described) -> nn.Module:
    """An actor of the described shape, whose weights are still to be loaded."""
    if (kind := (_OWN_KINDS | USERS_KINDS).get(described["kind"])) is None:
        raise BadInput(
            f"the policy's actor is of the kind '{described['kind']}', which is not registered. Loading a policy never "
            "imports code: import the module that defines it first, or give the command --method module:name."
        )
    return kind.build(described)


def _without_kind(described: Described) -> Described:
    return {key: value for key, value in described.items() if key != "kind"}
