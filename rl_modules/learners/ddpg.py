"""DDPG (Lillicrap et al. 2016, arXiv 1509.02971) as Plappert et al. 2018 (arXiv 1802.09464) pair it with HER."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from rl_modules.learners.base import ActorCritic, ActorCriticSettings, Batch, Metrics, Sample, q_value, regression_loss
from rl_modules.settings import setting


@dataclass(frozen=True)
class DDPGSettings(ActorCriticSettings):
    action_l2: float = setting(1.0, "weight of the penalty on squared actions", 0)
    imitation: float = setting(0.0, "weight of copying actions that went on to reach their relabelled goal", 0)


class DDPG(ActorCritic):
    settings: DDPGSettings

    def prepare(self, sample: Sample) -> Batch:
        # Rows already at their goal are left out: where the object never moved, they would teach random actions.
        on_the_way = (sample.rows.goal_offset > 0) & (sample.reward < self.best_reward)
        return super().prepare(sample) | ({"imitated": on_the_way.float()} if self.settings.imitation else {})

    def critic_loss(self, batch: Batch) -> Tensor:
        return functional.mse_loss(q_value(self.critic, batch["state"], batch["action"]), self.backup(batch))

    def actor_loss(self, batch: Batch) -> Tensor:
        action = self.actor(batch["state"]).tanh()
        q = q_value(self.critic, batch["state"], action, frozen=True)
        loss = self.settings.action_l2 * (action * action).mean() - q.mean()
        if self.settings.imitation:
            loss = loss + self.settings.imitation * regression_loss(action, batch["action"], batch["imitated"])
        return loss

    def loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        critic_loss, actor_loss = self.critic_loss(batch), self.actor_loss(batch)
        return critic_loss + actor_loss, {"Loss/critic": critic_loss, "Loss/actor": actor_loss}
