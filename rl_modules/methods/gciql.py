"""Goal-conditioned IQL (Kostrikov et al. 2022, arXiv 2110.06169) with OGBench's DDPG+BC policy (arXiv 2410.20092)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from rl_modules.builders.offline import CLIMBING_FOR_OBJECTS, offline_method, presets
from rl_modules.learners.base import ActorCriticSettings, Batch, Learner, Metrics, q_value, target_of
from rl_modules.learners.statistic import Statistic
from rl_modules.networks.families import Networks
from rl_modules.networks.preprocessor import Preprocessor
from rl_modules.settings import setting


@dataclass(frozen=True)
class GCIQLSettings(ActorCriticSettings):
    expectile: float = setting(0.9, "expectile of Q that the value learns", 0, 1, search="0.7,0.8,0.9,0.95")
    bc_weight: float = setting(
        0.3, "weight of the loss that keeps the policy near the data's actions", 0, search="0.03:3:log"
    )


class Twins(nn.ModuleList):
    def least(self, state: Tensor, action: Tensor, frozen: bool = False) -> Tensor:
        first, second = (q_value(critic, state, action, frozen) for critic in self)
        return torch.minimum(first, second)


class GCIQL(Learner):
    recordable = True

    def __init__(self, inputs: Preprocessor, networks: Networks, settings: GCIQLSettings) -> None:
        super().__init__(inputs)
        self.settings = settings
        self.actor = networks.actor(inputs.width, inputs.sizes.action)
        self.value = networks.critic(inputs.width)
        self.critics = Twins(networks.critic(inputs.width + inputs.sizes.action) for _ in range(2))
        self.target_critics = target_of(self.critics)
        self.log_q_size = Statistic()

    def learning_rates(self) -> dict[nn.Module, float]:
        critics: dict[nn.Module, float] = dict.fromkeys((self.value, self.critics), self.settings.lr_critic)
        return {self.actor: self.settings.lr_actor, **critics, self.log_q_size: Statistic.RATE}

    def targets(self) -> list[tuple[nn.Module, nn.Module]]:
        return [(self.critics, self.target_critics)]

    def value_loss(self, batch: Batch) -> Tensor:
        gap = self.target_critics.least(batch["state"], batch["action"]) - self.value(batch["state"]).squeeze(-1)
        return ((self.settings.expectile - (gap < 0).float()).abs() * gap.square()).mean()

    def critic_loss(self, batch: Batch) -> Tensor:
        next_value = self.value(batch["next_state"], frozen=True).squeeze(-1)
        backup = batch["reward"] + self.settings.gamma * batch["continues"] * next_value
        first, second = (q_value(critic, batch["state"], batch["action"]) for critic in self.critics)
        return functional.mse_loss(first, backup) + functional.mse_loss(second, backup)

    def loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        value_loss, critic_loss = self.value_loss(batch), self.critic_loss(batch)
        action = self.actor(batch["state"]).tanh()
        q, log_size = self.critics.least(batch["state"], action, frozen=True), self.log_q_size.value
        cloning = (action - batch["action"]).square().sum(-1).mean() / 2
        actor_loss = -q.mean() * (-log_size.detach()).exp() + self.settings.bc_weight * cloning
        size_loss = (q.detach().abs().mean() + 1e-6) * (-log_size).exp() + log_size  # least at the log of mean |Q|
        metrics = {"Loss/value": value_loss, "Loss/critic": critic_loss, "Loss/actor": actor_loss}
        return value_loss + critic_loss + actor_loss + size_loss, metrics


_OGBENCH = {
    "hidden_size": 512,
    "layer_norm": True,
    "batch_size": 1024,
    "n_epochs": 10,
    "n_cycles": 5000,
    "gamma": 0.99,
    "lr_actor": 3e-4,
    "lr_critic": 3e-4,
    "polyak": 0.995,
    "target_step": "update",
    "relabel_percent": 1.0,
    "other_goal_percent": 0.3,
}
# Most actions in the data are random, so cloning them mainly shrinks the policy's.
_FOR_OBJECTS = CLIMBING_FOR_OBJECTS | {"n_step": 4, "bc_weight": 0.03}
METHODS = {
    "gciql": offline_method(
        GCIQL,
        GCIQLSettings,
        presets(reference=_OGBENCH, fast={"relabel_percent": 0.5}),
        title="GCIQL",
        multi_step=True,
        for_objects=_FOR_OBJECTS,
    )
}
