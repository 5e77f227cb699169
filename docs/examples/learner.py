"""DDPG whose critic minimises a Huber loss."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from rl_modules.learners.base import ActorCritic, Batch, Metrics, Sample, q_value
from rl_modules.learners.off_policy import OffPolicySettings, critic_outcome, regularised, row_weights
from rl_modules.settings import setting


@dataclass(frozen=True)
class HuberSettings(OffPolicySettings):
    huber_delta: float = setting(1.0, "TD errors above this size count linearly", 1e-6)


class HuberDDPG(ActorCritic):
    settings: HuberSettings

    def prepare(self, sample: Sample) -> Batch:
        return super().prepare(sample) | row_weights(sample, self.settings, self.best_reward)

    def loss_without_actor(self, batch: Batch) -> tuple[Tensor, Metrics]:
        q, backup = q_value(self.critic, batch["state"], batch["action"]), self.backup(batch)
        losses = functional.huber_loss(q, backup, reduction="none", delta=self.settings.huber_delta)
        return critic_outcome(losses[None], (q - backup)[None], batch)

    def loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        critic_loss, metrics = self.loss_without_actor(batch)
        action = self.actor(batch["state"]).tanh()
        q = q_value(self.critic, batch["state"], action, frozen=True)
        actor_loss = regularised(-q.mean(), action, batch, self.settings)
        return critic_loss + actor_loss, metrics | {"Loss/actor": actor_loss}
