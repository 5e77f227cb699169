"""Contrastive RL (Eysenbach et al. 2022, arXiv 2206.07568): the critic tells a row's own future from other rows'.

From data it is OGBench's form (arXiv 2410.20092), and from its own episodes alone JaxGCRL's (arXiv 2408.11052).
"""

from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

import rl_modules as rl
from rl_modules.data.options import Data
from rl_modules.learners.sampled_goals import GoalSampling, SampledGoalLearner, cloning_loss, ddpg_bc_losses
from rl_modules.networks.clipped import ClippedMean
from rl_modules.networks.ensemble import Critics
from rl_modules.networks.gaussian import mean_and_log_deviation, squashed, standard_normal
from rl_modules.run.checks import refuse_any
from rl_modules.run.families import check_shares, sampled_goal_method
from rl_modules.settings.layers import Settings

_ENTROPY_PER_ACTION = -0.5
_LOGSUMEXP_WEIGHT = 0.1  # of the penalty that keeps the logits small


@dataclass(frozen=True)
class CRLSettings(rl.ActorCriticSettings):
    latent_size: int = rl.setting(
        512, "values in the encoding of a state and an action, and in that of a goal", 1, 8192
    )
    bc_weight: float = rl.setting(
        0.1, "with data, the weight of the loss that keeps the policy near the data's actions", 0, search="0.003:3:log"
    )


class Contrastive(SampledGoalLearner):
    """`critics` pairs of encoders: one of a state and an action, and one of a goal."""

    reads_fields = ("obs", "achieved", "action")

    def __init__(
        self,
        inputs: rl.Preprocessor,
        layers: rl.NetworkSettings,
        sampling: GoalSampling,
        settings: CRLSettings,
        block: int,
        critics: int,
    ) -> None:
        super().__init__(inputs, layers, sampling, settings.gamma)
        self.settings, self.block, self._own = settings, block, inputs.columns_of("obs", "achieved")
        self.step_encoders, self.goal_encoders = (
            Critics(layers, width, settings.latent_size, critics, self.activation)
            for width in (len(self._own) + inputs.sizes.action, inputs.sizes.goal)
        )

    def critic_rates(self) -> dict[nn.Module, float]:
        return dict.fromkeys((self.step_encoders, self.goal_encoders), self.settings.lr_critic)

    def prepare(self, sample: rl.Sample) -> rl.Batch:
        rows, goals = sample.rows, {name: each.achieved for name, each in sample.goals.items()}
        state = self.inputs(rows.obs, rows.achieved, goals.get("policy", goals["value"]))
        return {f"{name}_goal": self.inputs.standardise["goal"](goal) for name, goal in goals.items()} | {
            "policy_state": state,
            "own": state[:, self._own],
            "action": self.inputs.unit_action(rows.action),
        }

    def encoded(self, goal: Tensor, frozen: bool = False) -> Tensor:
        encodings: Tensor = self.goal_encoders(goal, goal[:, :0], frozen)
        return encodings

    def in_blocks(self, encodings: Tensor) -> Tensor:
        """From [critics, rows, latent] to [critics * blocks, rows of a block, latent]."""
        return encodings.reshape(-1, self.block, encodings.shape[-1])


class CRL(Contrastive):
    recordable = True
    actor: ClippedMean

    def __init__(
        self,
        inputs: rl.Preprocessor,
        layers: rl.NetworkSettings,
        sampling: GoalSampling,
        settings: CRLSettings,
        block: int,
    ) -> None:
        super().__init__(inputs, layers, sampling, settings, block, critics=2)
        self.actor, self.log_q_size = self.new_actor(), rl.Statistic()

    def learning_rates(self) -> dict[nn.Module, float]:
        return {self.actor: self.settings.lr_actor, **self.critic_rates(), self.log_q_size: rl.Statistic.RATE}

    def loss(self, batch: rl.Batch) -> tuple[Tensor, rl.Metrics]:
        scale = self.settings.latent_size**-0.5
        steps = self.in_blocks(scale * self.step_encoders(batch["own"], batch["action"]))
        goals = self.in_blocks(self.encoded(batch["value_goal"]))
        # The cross-entropy of every pair in a block, of which only a row's own is labelled 1.
        critic_loss = functional.softplus(steps @ goals.mT).mean() - (steps * goals).sum(-1).mean() / self.block

        mean = self.actor.mean(batch["policy_state"])
        chosen = self.step_encoders(batch["own"], mean.clamp(-1, 1), frozen=True)
        q = scale * (chosen * self.encoded(batch["policy_goal"], frozen=True)).sum(-1).amin(0)
        cloning = self.settings.bc_weight * cloning_loss(mean, batch["action"])
        actor_loss, size_loss = ddpg_bc_losses(q, cloning, self.log_q_size)
        return critic_loss + actor_loss + size_loss, {"Loss/critic": critic_loss, "Loss/actor": actor_loss}


class OnlineCRL(Contrastive):
    recordable = True
    reads_fields = Contrastive.reads_fields

    def __init__(
        self,
        inputs: rl.Preprocessor,
        layers: rl.NetworkSettings,
        sampling: GoalSampling,
        settings: CRLSettings,
        block: int,
    ) -> None:
        super().__init__(inputs, layers, sampling, settings, block, critics=1)
        self.extra_goals, self.noise_width = {"value": self.extra_goals["value"]}, inputs.sizes.action
        self.actor = rl.MLP(layers.widths(inputs.width, 2 * inputs.sizes.action), False, self.activation, layers.init)
        self.log_temperature = rl.Statistic()

    def learning_rates(self) -> dict[nn.Module, float]:
        return {self.actor: self.settings.lr_actor, **self.critic_rates(), self.log_temperature: self.settings.lr_actor}

    def prepare(self, sample: rl.Sample) -> rl.Batch:
        return super().prepare(sample) | {"noise": standard_normal(sample.noise)}

    def loss(self, batch: rl.Batch) -> tuple[Tensor, rl.Metrics]:
        encoded_goal = self.encoded(batch["value_goal"])
        steps, goals = self.in_blocks(self.step_encoders(batch["own"], batch["action"])), self.in_blocks(encoded_goal)
        squares = steps.square().sum(-1)[..., None] + goals.square().sum(-1)[:, None] - 2 * steps @ goals.mT
        totals = (-_root(squares)).logsumexp(-1)
        own = _root((steps - goals).square().sum(-1))
        critic_loss = (totals + own).mean() + _LOGSUMEXP_WEIGHT * totals.square().mean()

        action, log_pi = squashed(*mean_and_log_deviation(self.actor(batch["policy_state"])), batch["noise"])
        gap = self.step_encoders(batch["own"], action, frozen=True) - encoded_goal.detach()
        temperature, entropy = self.log_temperature.value.exp(), -log_pi.mean()
        actor_loss = _root(gap.square().sum(-1)).mean() - temperature.detach() * entropy
        temperature_loss = temperature * (entropy.detach() - _ENTROPY_PER_ACTION * action.shape[-1])
        metrics = {"Loss/critic": critic_loss, "Loss/actor": actor_loss, "Train/entropy": entropy}
        return critic_loss + actor_loss + temperature_loss, metrics


def _root(squares: Tensor) -> Tensor:
    return (squares.relu() + 1e-6).sqrt()


def _learner(context: rl.RunContext) -> Contrastive:
    settings = context.settings
    arguments = (settings[rl.NetworkSettings], settings[GoalSampling], settings[CRLSettings], context.block_rows)
    return (CRL if Data in settings else OnlineCRL)(context.inputs, *arguments)


def _check(settings: Settings, given: dict[str, Any]) -> None:
    check_shares(settings, given)
    if Data not in settings:
        refuse_any(given, ("bc_weight", "policy_goals", "policy_offsets"), "for --method crl without data")


METHODS = {
    "crl": replace(sampled_goal_method(_learner, (CRLSettings, rl.Blocks), "crl", "CRL"), explores=True, check=_check)
}
