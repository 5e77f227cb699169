"""Goal-conditioned advantage-weighted regression (Peng et al. 2019, arXiv 1910.00177), judged many steps at a time.

One step changes the value of a far goal by less than a small network's error, and a stretch of steps by more. So the
value backs up a whole stretch, as OTA's does (Ahn et al. 2025, arXiv 2505.12737), and an action is weighted by the
stretch that it began, as in SAW (Zhou and Kao 2025, arXiv 2505.14975).
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

import rl_modules as rl
from rl_modules.learners.sampled_goals import GoalSampling, SampledGoalLearner, cloning_loss
from rl_modules.networks.clipped import ClippedMean
from rl_modules.networks.distances import Distance, ValueDistance
from rl_modules.run.families import sampled_goal_method, usual_learner


@dataclass(frozen=True)
class GCAWRSettings(rl.ActorCriticSettings):
    sub_goal_steps: int = rl.setting(25, "how many steps on a sub-goal lies", 1, search="5,10,25,50")
    expectile: float = rl.setting(0.8, "expectile of the TD target that the value learns", 0, 1, search="0.7,0.8,0.9")
    awr_temperature: float = rl.setting(
        6.0, "how sharply the policy avoids steps that waste time; 0 clones the data", 0, search="2:12:log"
    )


class GCAWR(SampledGoalLearner):
    """A value is the discount factor to the power of the steps left, and the network gives its logit."""

    recordable = True
    reads_fields = ("obs", "achieved", "action")
    actor: ClippedMean

    def __init__(
        self, inputs: rl.Preprocessor, layers: rl.NetworkSettings, sampling: GoalSampling, settings: GCAWRSettings
    ) -> None:
        super().__init__(inputs, layers, sampling, settings.gamma)
        self.settings, self.actor, self.value = settings, self.new_actor(), self.new_network(inputs.width)
        self.target_value = rl.target_of(self.value)
        self.extra_goals = dict(self.extra_goals) | {
            f"{goal}_sub_goal": rl.Goals(steps=settings.sub_goal_steps, no_later_than=goal, with_obs=True)
            for goal in ("value", "policy")
        }

    def learning_rates(self) -> dict[nn.Module, float]:
        return {self.actor: self.settings.lr_actor, self.value: self.settings.lr_critic}

    def targets(self) -> list[tuple[nn.Module, nn.Module]]:
        return [(self.value, self.target_value)]

    def planning_distance(self, counting: tuple[float, float] | None) -> Distance:
        return ValueDistance(
            self.inputs, self.gamma, (0, 1), lambda state, value: value(state)[:, 0].sigmoid(), self.target_value
        )

    def prepare(self, sample: rl.Sample) -> rl.Batch:
        rows, goals = sample.rows, sample.goals
        batch = {"action": self.inputs.unit_action(rows.action)}
        for name in ("value", "policy"):
            goal, sub_goal = goals[name].achieved, goals[f"{name}_sub_goal"]
            batch[f"{name}_state"] = self.inputs(rows.obs, rows.achieved, goal)
            batch[f"{name}_later"] = self.inputs(sub_goal.obs, sub_goal.achieved, goal)
            batch[f"{name}_steps"] = sub_goal.steps.float()
        return batch | {"arrives": (goals["value_sub_goal"].steps == goals["value"].steps).float()}

    def steps_left(self, state: Tensor) -> Tensor:
        return functional.logsigmoid(self.target_value(state)[:, 0]) / math.log(self.gamma or 1e-9)

    def value_loss(self, batch: rl.Batch) -> Tensor:
        later = self.target_value(batch["value_later"])[:, 0].sigmoid()
        backup = self.gamma ** batch["value_steps"] * torch.maximum(batch["arrives"], later)
        logit = self.value(batch["value_state"])[:, 0]
        weights = (self.settings.expectile - (backup < logit.detach().sigmoid()).float()).abs()
        return (weights * functional.binary_cross_entropy_with_logits(logit, backup, reduction="none")).mean()

    def actor_loss(self, batch: rl.Batch) -> Tensor:
        config, state = self.settings, batch["policy_state"]
        gained = self.steps_left(state) - self.steps_left(batch["policy_later"])
        # No stretch gains more steps than it takes, except by luck or by the value's error.
        wasted = (batch["policy_steps"] - gained).clamp(min=0)
        weights = torch.exp(-config.awr_temperature * wasted / config.sub_goal_steps)
        return cloning_loss(self.actor.mean(state), batch["action"], weights)

    def loss(self, batch: rl.Batch) -> tuple[Tensor, rl.Metrics]:
        value_loss, actor_loss = self.value_loss(batch), self.actor_loss(batch)
        return value_loss + actor_loss, {"Loss/value": value_loss, "Loss/actor": actor_loss}


METHODS = {
    "gcawr": sampled_goal_method(
        usual_learner(GCAWR, GCAWRSettings), (GCAWRSettings, rl.TargetSettings), "gcawr", "GCAWR"
    )
}
