"""The plan of ECRL and SMORL: TD3+HER on entities, with exploration that fades."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from her_modules import old_names
from her_modules.episodes import Episodes
from her_modules.indices import ReplaySource
from her_modules.sampler import Sampler
from mpi_utils.errors import BadInput
from rl_modules.builders.context import RunContext
from rl_modules.builders.replay_agent import ReplayAgent
from rl_modules.engine.plan import Plan, Stage
from rl_modules.methods.ecrl.interactions import Interactions
from rl_modules.methods.ecrl.learner import ECRL, ECRLSettings
from rl_modules.methods.ecrl.sub_goals import SubGoals
from rl_modules.networks.entity_preprocessor import EntityPreprocessor
from rl_modules.rewards.base import Reward
from rl_modules.rewards.chamfer import ChamferReward
from rl_modules.rewards.task import TaskReward
from rl_modules.settings import setting
from rl_modules.settings.groups import Collection


@dataclass(frozen=True)
class EntityAgentSettings:
    chamfer: str = setting(
        "auto",
        "compute the reward from image particles, not from the task; auto is plain for SMORL from pixels, else off",
        choices=("auto", "off", "plain", "density-aware"),
    )
    noise_decay_start: int = setting(8000, "episode at which exploration noise and --random-eps begin to fall", 0)
    noise_decay_end: int = setting(16_000, "episode at which exploration noise and --random-eps stop falling", 0)
    final_noise: float = setting(
        0.5, "share of the exploration noise and of --random-eps that is left in the end", 0, 1
    )

    def noise_left(self, episode: int) -> float:
        part = (episode - self.noise_decay_start) / max(self.noise_decay_end - self.noise_decay_start, 1)
        return 1 - (1 - self.final_noise) * float(np.clip(part, 0, 1))


@dataclass(frozen=True)
class SMORLSettings:
    sub_goal_steps: int = setting(15, "steps that evaluation spends on one object before it moves on", 1)
    sub_goal_distance: float | None = setting(
        None, "evaluation skips an object this near its goal; if unset, the task's own threshold", 0
    )


class EntityAgent(ReplayAgent):
    """Builds the plan of ECRL or SMORL, fades its exploration, and counts how often its steps move objects."""

    chosen = old_names.attribute("config")

    @old_names.also_takes(shop="context")
    def __init__(self, context: RunContext) -> None:
        self.config, self.sub_goals = context.settings[EntityAgentSettings], _sub_goals(context)
        settings = context.settings[ECRLSettings]
        super().__init__(
            context, lambda reward: ECRL(context.inputs, context.networks, settings, reward.bounds), _reward(context)
        )
        self.policy.sub_goals = self.sub_goals
        table = context.task.table
        self._interactions = Interactions(table.rows.poses, table.rows.slots) if table else None
        self._episodes = torch.zeros((), dtype=torch.int64)

    def plan(self) -> Plan:
        plan = super().plan()
        stages = [self._exploring(stage) for stage in plan.stages]
        return replace(plan, stages=stages, draw=plan.draw if self.context.task.table else None)

    def state(self) -> dict[str, Tensor | np.ndarray]:
        counts = {"interactions": self._interactions.steps} if self._interactions else {}
        return {"episodes": self._episodes, **counts}

    def draw(self, folder: Path) -> None:
        from rl_modules.methods.ecrl.pictures import draw  # slow to import, and only rank 0 needs it

        draw(folder, self.context.task, self.policy)

    def _sampler(self, pools: Sequence[ReplaySource]) -> Sampler:
        if self.sub_goals is None:
            return super()._sampler(pools)
        matcher = self.sub_goals.matcher and self.sub_goals.matcher.on(
            self.context.device if self.context.learners else "cpu"
        )
        return self.context.sampler(pools, replace(self.sub_goals, matcher=matcher).narrow)

    def _exploring(self, stage: Stage) -> Stage:
        if stage.source is None:
            return stage
        source = replace(stage.source, proposer=self.sub_goals)
        if stage.updates_per_cycle:
            source = replace(source, behaviour=self.context.exploration(self.policy, self._noise_left))
        return replace(stage, source=source)

    def _noise_left(self) -> float:
        return self.config.noise_left(int(self._episodes))

    def on_episodes(self, episodes: Episodes) -> None:
        self._episodes += len(episodes)
        if self._interactions:
            self._interactions.count(episodes)

    def extra_scores(self) -> dict[str, float]:
        metrics: dict[str, float] = {}
        if Collection in self.context.settings:
            collection, left = self.context.settings[Collection], self._noise_left()
            metrics |= {"Train/random_eps": left * collection.random_eps}
            metrics |= {"Train/exploration_noise": left * collection.exploration_noise}
            metrics |= self._interactions.report() if self._interactions else {}
        return metrics

    def metrics(self) -> dict[str, float]:
        assert self._agent_update is not None  # rank 0 always learns
        by_network = zip(("actor", "critic"), self._agent_update.norms(), strict=True)
        return {f"Train/{name}_{kind}_norm": norm for name, norms in by_network for kind, norm in norms.items()}


def _reward(context: RunContext) -> Reward:
    kind, encoder = context.settings[EntityAgentSettings].chamfer, context.task.encoder
    if kind == "auto":
        kind = "plain" if encoder and SMORLSettings in context.settings else "off"
    if kind == "off":
        return context.with_outcomes(TaskReward(context.task))
    if encoder is None or encoder.matcher is None:
        raise BadInput(f"the {kind} Chamfer reward compares particles, so it needs an --encoder of kind dlp.")
    matcher = encoder.matcher.on(context.device if context.learners else "cpu")
    return ChamferReward(encoder.layout, matcher, kind == "density-aware", SMORLSettings not in context.settings)


def _sub_goals(context: RunContext) -> SubGoals | None:
    if SMORLSettings not in context.settings:
        return None
    config, table, encoder = context.settings[SMORLSettings], context.task.table, context.task.encoder
    assert isinstance(context.inputs, EntityPreprocessor)
    distance = config.sub_goal_distance
    if distance is None and table is None:
        raise BadInput(f"'{context.task.id}' does not say when one entity is at its goal. Give --sub-goal-distance.")
    if distance is None and table:
        distance = table.scene.threshold / (table.scene.half_view if encoder else 1)
    return SubGoals(context.inputs.entities, distance or 0, config.sub_goal_steps, encoder.matcher if encoder else None)
