"""DDPG (Lillicrap et al. 2016, arXiv 1509.02971) as Plappert et al. 2018 (arXiv 1802.09464) pair it with HER."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from rl_modules.learners.base import ActorCritic, ActorCriticSettings, Batch, Metrics, q_value
from rl_modules.settings import setting


@dataclass(frozen=True)
class DDPGSettings(ActorCriticSettings):
    action_l2: float = setting(1.0, "weight of the penalty on squared actions", 0)


class DDPG(ActorCritic):
    settings: DDPGSettings

    def critic_loss(self, batch: Batch) -> Tensor:
        return functional.mse_loss(q_value(self.critic, batch["state"], batch["action"]), self.backup(batch))

    def actor_loss(self, batch: Batch) -> Tensor:
        action = self.actor(batch["state"]).tanh()
        q = q_value(self.critic, batch["state"], action, frozen=True)
        return self.settings.action_l2 * (action * action).mean() - q.mean()

    def loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        critic_loss, actor_loss = self.critic_loss(batch), self.actor_loss(batch)
        return critic_loss + actor_loss, {"Loss/critic": critic_loss, "Loss/actor": actor_loss}
