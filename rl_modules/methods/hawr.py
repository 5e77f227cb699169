"""HAWR: hierarchical advantage-weighted regression, which judges the data a stretch of steps at a time.

Its two policies are HIQL's (Park et al. 2023, arXiv 2307.11949). One step changes the value of a far goal by less than
a small network's error, so the value backs up many steps at once, as OTA's does (Ahn et al. 2025, arXiv 2505.12737).
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

import rl_modules as rl
from mpi_utils.errors import BadInput
from rl_modules.acting.graph_search import GraphSearch
from rl_modules.engine.job import UpdateSettings
from rl_modules.learners.sampled_goals import GoalSampling, SampledGoalLearner, cloning_loss
from rl_modules.networks.distances import Distance, ValueDistance
from rl_modules.networks.hierarchies import MAGNIFIED, MixtureHierarchy
from rl_modules.run.families import check_shares, sampled_goal_method, usual_learner
from rl_modules.run.method import Preset
from rl_modules.settings.layers import Settings

# Graph search chooses the way, which leaves the policies to reach a near goal quickly.
_WITH_SEARCH = {"modes": 1, "low_temperature": 6.0, "policy_goals": (0.0, 1.0, 0.0)}


@dataclass(frozen=True)
class HAWRSettings(rl.ActorCriticSettings):
    sub_goal_steps: int = rl.setting(
        50, "how many steps on a sub-goal lies; the value backs up half as many", 1, search="10,25,50,100"
    )
    modes: int = rl.setting(16, "different sub-goals that the high policy can weigh against each other", 1, 256)
    expectile: float = rl.setting(0.8, "expectile of the TD target that the value learns", 0, 1, search="0.7,0.8,0.9")
    awr_temperature: float = rl.setting(
        6.0, "how sharply the high policy avoids what wastes steps; 0 clones the data", 0, search="2:12:log"
    )
    low_temperature: float = rl.setting(
        0.0, "the same for the low policy; it also unlearns steps that move no part of the goal, such as letting go", 0
    )
    weight_decay: float = rl.setting(0.1, "AdamW's decay of the weights, against learning the data by heart", 0)
    hide_echoes: bool = rl.setting(
        True, "hide the velocities that only echo the previous action, which a policy would learn to copy"
    )

    @property
    def backup_steps(self) -> int:
        return math.ceil(self.sub_goal_steps / 2)


class HAWR(SampledGoalLearner):
    """A value is the discount factor to the power of the steps left. A sub-goal is a change of the achieved goal."""

    recordable = True
    reads_fields = ("obs", "achieved", "action")
    actor: MixtureHierarchy

    def __init__(
        self, inputs: rl.Preprocessor, layers: rl.NetworkSettings, sampling: GoalSampling, settings: HAWRSettings
    ) -> None:
        super().__init__(inputs, layers, sampling, settings.gamma)
        self.settings, self.weight_decay, sizes = settings, settings.weight_decay, inputs.sizes
        self.extra_goals = {
            "value": self.extra_goals["value"],
            # Twice as far ahead, or the high policy would seldom see a goal that takes several sub-tasks.
            "policy": sampling.goals(math.sqrt(settings.gamma))["policy"],
            "after_value": rl.Goals(steps=settings.backup_steps, no_later_than="value", with_obs=True),
            "after_policy": rl.Goals(steps=settings.sub_goal_steps, no_later_than="policy", with_obs=True),
            "after_after_policy": rl.Goals(steps=settings.backup_steps, no_later_than="policy", with_obs=True),
        }
        self.actor = MixtureHierarchy(
            inputs.width, inputs.columns_of("obs", "achieved"), sizes.goal, sizes.action, layers.widths(0, 0)[1:-1],
            self.activation, layers.init, layers.layer_norm, settings.modes,
        )  # fmt: skip
        self.value = self.new_network(inputs.width)
        self.target_value = rl.target_of(self.value)

    def learning_rates(self) -> dict[nn.Module, float]:
        return {self.actor: self.settings.lr_actor, self.value: self.settings.lr_critic}

    def targets(self) -> list[tuple[nn.Module, nn.Module]]:
        return [(self.value, self.target_value)]

    def planning_distance(self, counting: tuple[float, float] | None) -> Distance:
        return ValueDistance(
            self.inputs, self.gamma, (0, 1), lambda state, value: value(state)[:, 0].sigmoid(), self.target_value
        )

    def prepare(self, sample: rl.Sample) -> rl.Batch:
        """Each of three goals has a stretch of the data towards it: its first state, its last, and its steps."""
        rows, goals, batch = sample.rows, sample.goals, {}
        for name, goal in (("value", "value"), ("high", "policy"), ("low", "after_policy")):
            aim, end = goals[goal].achieved, goals[f"after_{goal}"]
            batch[f"{name}_first"] = self.inputs(rows.obs, rows.achieved, aim)
            batch[f"{name}_last"] = self.inputs(end.obs, end.achieved, aim)
            batch[f"{name}_steps"] = end.steps.float()
        unit = MAGNIFIED * self.inputs.get_buffer("standardise.gap.deviation")
        return batch | {
            "arrives": (goals["after_value"].steps == goals["value"].steps).float(),
            "sub_goal": (goals["after_policy"].achieved - rows.achieved) / unit,
            "action": self.inputs.unit_action(rows.action),
        }

    def value_loss(self, batch: rl.Batch) -> Tensor:
        later = self.target_value(batch["value_last"])[:, 0].sigmoid()
        backup = self.gamma ** batch["value_steps"] * torch.maximum(batch["arrives"], later)
        logit = self.value(batch["value_first"])[:, 0]
        weights = (self.settings.expectile - (backup < logit.detach().sigmoid()).float()).abs()
        return (weights * functional.binary_cross_entropy_with_logits(logit, backup, reduction="none")).mean()

    def weights(self, batch: rl.Batch, level: str, cost_of_a_step: float) -> Tensor:
        """They fall with the steps of a stretch that bring its goal no nearer."""
        first, last = (functional.logsigmoid(self.target_value(batch[f"{level}_{end}"])) for end in ("first", "last"))
        gained = (first - last)[:, 0] / math.log(self.gamma or 1e-9)
        # No stretch gains more steps than it takes, except by luck or by the value's error.
        wasted = (batch[f"{level}_steps"] - gained).clamp(min=0)
        return torch.exp(-cost_of_a_step * wasted)

    def high_loss(self, batch: rl.Batch) -> Tensor:
        weights = self.weights(batch, "high", self.settings.awr_temperature / self.settings.sub_goal_steps)
        return -(weights * self.actor.high.log_likelihood(batch["high_first"], batch["sub_goal"])).mean()

    def low_loss(self, batch: rl.Batch) -> Tensor:
        cost = self.settings.low_temperature / self.settings.backup_steps
        action = self.actor.low(self.actor.towards(batch["high_first"], batch["sub_goal"]))
        return cloning_loss(action, batch["action"], self.weights(batch, "low", cost) if cost else 1.0)

    def loss(self, batch: rl.Batch) -> tuple[Tensor, rl.Metrics]:
        value_loss, high_loss, low_loss = self.value_loss(batch), self.high_loss(batch), self.low_loss(batch)
        metrics = {"Loss/value": value_loss, "Loss/actor": low_loss, "Loss/high_actor": high_loss}
        return value_loss + low_loss + high_loss, metrics


_PLAIN = sampled_goal_method(
    usual_learner(HAWR, HAWRSettings), (HAWRSettings, rl.TargetSettings, UpdateSettings), "hawr", "HAWR"
)


def _build(context: rl.RunContext) -> rl.Plan:
    plan, config = _PLAIN.build(context), context.settings[HAWRSettings]
    gap_steps = math.ceil(config.backup_steps / MAGNIFIED)
    context.training_data.fit_to_motion(context.inputs, context.normalizer, gap_steps, config.hide_echoes)
    return plan


def _check(settings: Settings, given: dict[str, Any]) -> None:
    check_shares(settings, given)
    if not settings.values()["relative_goal"]:
        raise BadInput("--method hawr needs --relative-goal true, since its sub-goals are relative.")


def _implied(values: Preset, given: Preset) -> Preset:
    if not values.get("graph_search"):
        return {}
    near = _WITH_SEARCH | {
        "gamma": round(1 - 1 / max(values.get("graph_aim_steps", GraphSearch.graph_aim_steps), 2), 3)
    }
    return {name: value for name, value in near.items() if name not in given}


METHODS = {"hawr": replace(_PLAIN, build=_build, check=_check, implied=_implied)}
