"""Gives a learner its networks, flat or over entities, so that no loss knows which."""

from dataclasses import dataclass

from torch import nn

from rl_modules.networks.eit import EIT
from rl_modules.networks.ensemble import Critics
from rl_modules.networks.entity_network import EntityCritics, EntityNetwork, EntitySettings, Shape
from rl_modules.networks.entity_preprocessor import EntityPreprocessor
from rl_modules.networks.mlp import NetworkSettings
from rl_modules.networks.single_goal import SingleGoal

# Any module that maps states [rows, width] to [rows, actions], or to [rows, 2 * actions] if it is stochastic.
Actor = nn.Module
_KINDS = {"eit": EIT, "smorl": SingleGoal}


@dataclass(frozen=True)
class EntityNetworks:
    """Like `NetworkSettings`. Inputs beyond the state's width are an action."""

    inputs: EntityPreprocessor
    settings: EntitySettings
    layers: NetworkSettings

    def actor(self, inputs: int, actions: int) -> EntityNetwork:
        return entity_network(Shape(self.inputs.entities, self.settings, self.layers, actions))

    def critic(self, inputs: int, outputs: int = 1, count: int = 1) -> EntityNetwork:
        actions, layer_norm = inputs - self.inputs.width, self.layers.layer_norm
        return entity_network(
            Shape(self.inputs.entities, self.settings, self.layers, outputs, actions, count, layer_norm)
        )


Networks = NetworkSettings | EntityNetworks


def critics(networks: Networks, inputs: int, outputs: int = 1, count: int = 2) -> Critics | EntityCritics:
    if isinstance(networks, EntityNetworks):
        return EntityCritics(networks.critic(inputs, outputs, count))
    return Critics(networks, inputs, outputs, count)


def entity_network(shape: Shape) -> EntityNetwork:
    return _KINDS[shape.settings.network](shape)
