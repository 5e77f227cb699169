"""Gives a learner its networks, flat or over entities, so that no loss knows which."""

from dataclasses import asdict, dataclass
from typing import Any

from rl_modules.envs.entities import Entities
from rl_modules.networks.eit import EIT
from rl_modules.networks.ensemble import Critics
from rl_modules.networks.entity_network import EntityCritics, EntityNetwork, EntitySettings, Shape
from rl_modules.networks.entity_preprocessor import EntityPreprocessor
from rl_modules.networks.mlp import MLP, NetworkSettings
from rl_modules.networks.single_goal import SingleGoal

Actor = MLP | EntityNetwork
_KINDS = {"eit": EIT, "smorl": SingleGoal}


@dataclass(frozen=True)
class EntityNetworks:
    """Like `NetworkSettings`. Inputs beyond the state's width are an action."""

    inputs: EntityPreprocessor
    settings: EntitySettings
    layers: NetworkSettings

    def actor(self, inputs: int, actions: int) -> EntityNetwork:
        return _build(Shape(self.inputs.entities, self.settings, self.layers, actions))

    def critic(self, inputs: int, outputs: int = 1, count: int = 1) -> EntityNetwork:
        actions, layer_norm = inputs - self.inputs.width, self.layers.layer_norm
        return _build(Shape(self.inputs.entities, self.settings, self.layers, outputs, actions, count, layer_norm))


Networks = NetworkSettings | EntityNetworks


def critics(networks: Networks, inputs: int, outputs: int = 1, count: int = 2) -> Critics | EntityCritics:
    if isinstance(networks, EntityNetworks):
        return EntityCritics(networks.critic(inputs, outputs, count))
    return Critics(networks, inputs, outputs, count)


def describe(actor: Actor) -> dict[str, Any]:
    if isinstance(actor, MLP):
        return {"kind": "mlp", "widths": actor.widths}
    return {"kind": actor.shape.settings.network, **asdict(actor.shape)}


def from_description(described: dict[str, Any]) -> Actor:
    if described["kind"] == "mlp":
        return MLP(described["widths"])
    settings, layers = EntitySettings(**described["settings"]), NetworkSettings(**described["layers"])
    return _build(Shape(Entities(**described["entities"]), settings, layers, described["outputs"]))


def _build(shape: Shape) -> EntityNetwork:
    return _KINDS[shape.settings.network](shape)
