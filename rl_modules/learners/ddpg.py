"""DDPG (Lillicrap et al. 2016, arXiv 1509.02971) as Plappert et al. 2018 (arXiv 1802.09464) pair it with HER."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from rl_modules.learners.base import Batch, Learner, Metrics, return_bounds, target_of
from rl_modules.networks.inputs import Inputs
from rl_modules.networks.mlp import MLP, NetworkSettings
from rl_modules.settings import setting


@dataclass(frozen=True)
class DDPGSettings:
    gamma: float = setting(0.98, "discount", 0, 0.9999)
    lr_actor: float = setting(1e-3, "Adam rate of the policy", 0)
    lr_critic: float = setting(1e-3, "Adam rate of critics and value networks", 0)
    action_l2: float = setting(1.0, "weight of the penalty on squared actions", 0)


def q_value(critic: MLP, state: Tensor, action: Tensor, frozen: bool = False) -> Tensor:
    return critic(torch.cat([state, action], -1), frozen).squeeze(-1)


class DDPG(Learner):
    def __init__(
        self, inputs: Inputs, networks: NetworkSettings, settings: DDPGSettings, reward_bounds: tuple[float, float]
    ) -> None:
        super().__init__(inputs)
        self.settings = settings
        self.bounds = return_bounds(reward_bounds, settings.gamma)
        self.actor = networks.actor(inputs.width, inputs.sizes.action)
        self.critic = networks.critic(inputs.width + inputs.sizes.action)
        self.target_actor, self.target_critic = target_of(self.actor), target_of(self.critic)

    def learning_rates(self) -> dict[nn.Module, float]:
        return {self.actor: self.settings.lr_actor, self.critic: self.settings.lr_critic}

    def targets(self) -> list[tuple[nn.Module, nn.Module]]:
        return [(self.actor, self.target_actor), (self.critic, self.target_critic)]

    def backup(self, batch: Batch) -> Tensor:
        next_q = q_value(self.target_critic, batch["next_state"], self.target_actor(batch["next_state"]).tanh())
        return torch.addcmul(batch["reward"], batch["continues"], next_q, value=self.settings.gamma).clamp(*self.bounds)

    def critic_loss(self, batch: Batch) -> Tensor:
        return functional.mse_loss(q_value(self.critic, batch["state"], batch["action"]), self.backup(batch))

    def actor_loss(self, batch: Batch) -> Tensor:
        action = self.actor(batch["state"]).tanh()
        q = q_value(self.critic, batch["state"], action, frozen=True)
        return self.settings.action_l2 * (action * action).mean() - q.mean()

    def loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        critic_loss, actor_loss = self.critic_loss(batch), self.actor_loss(batch)
        return critic_loss + actor_loss, {"Loss/critic": critic_loss, "Loss/actor": actor_loss}
