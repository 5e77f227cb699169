"""DQN (Mnih et al. 2013, arXiv 1312.5602) with double Q-learning (van Hasselt et al. 2015, arXiv 1509.06461)."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

import rl_modules as rl
from rl_modules.learners.base import return_bounds
from rl_modules.networks.families import Networks

_OF_CONTINUOUS_ACTIONS = (
    "exploration_noise",
    "noise_correlation",
    "noise_power",
    "steer",
    "symmetry",
    "env_noise",
    "demos",
    "guidance",
)


@dataclass(frozen=True)
class DQNSettings:
    gamma: float = rl.setting(0.98, "discount factor", 0, 0.9999, search="0.9,0.95,0.98,0.99")
    lr_critic: float = rl.setting(1e-3, "learning rate of the Q network", 0, search="1e-4:5e-3:log")


class DQN(rl.Learner):
    """The `actor` is the Q network: it gives each action's value, and the policy takes the highest."""

    recordable = True
    reads_fields = rl.STEP_FIELDS

    def __init__(
        self, inputs: rl.Preprocessor, networks: Networks, settings: DQNSettings, reward_bounds: tuple[float, float]
    ) -> None:
        super().__init__(inputs)
        self.settings, self.bounds = settings, return_bounds(reward_bounds, settings.gamma)
        self.actor = networks.actor(inputs.width, inputs.sizes.action)
        self.target = rl.target_of(self.actor)

    def learning_rates(self) -> dict[nn.Module, float]:
        return {self.actor: self.settings.lr_critic}

    def delayed(self) -> list[nn.Module]:
        return []

    def targets(self) -> list[tuple[nn.Module, nn.Module]]:
        return [(self.actor, self.target)]

    def prepare(self, sample: rl.Sample) -> rl.Batch:
        weights = {} if sample.importance is None else {"importance": sample.importance}
        return super().prepare(sample) | weights | {"action": sample.rows.action.argmax(-1, keepdim=True)}

    def q_values(self, batch: rl.Batch) -> Tensor:
        values: Tensor = self.actor(batch["state"])
        return values.gather(1, batch["action"]).squeeze(1)

    @torch.no_grad()
    def backup(self, batch: rl.Batch) -> Tensor:
        """The TD target [rows]. The trained network chooses the next action, and the target network values it."""
        choice = self.actor(batch["next_state"]).argmax(1, keepdim=True)
        next_q = self.target(batch["next_state"]).gather(1, choice).squeeze(1)
        return torch.addcmul(batch["reward"], batch["continues"], next_q, value=self.settings.gamma).clamp(*self.bounds)

    def loss(self, batch: rl.Batch) -> tuple[Tensor, rl.Metrics]:
        backup = self.backup(batch)
        errors = (self.q_values(batch) - backup)[None]
        return rl.critic_outcome(errors * errors, errors, batch)

    loss_without_actor = loss


METHODS = {
    "dqn": replace(
        rl.off_policy_method(DQN, DQNSettings, "dqn", title="DQN"),
        is_discrete=True,
        unused=dict.fromkeys(_OF_CONTINUOUS_ACTIONS, "takes discrete actions"),
    )
}
