"""The plan of one agent that learns from data, from its own episodes, or from one and then both."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from her_modules.indices import ReplaySource
from her_modules.sampler import Narrow
from rl_modules.acting.graph_search import GraphSearch
from rl_modules.acting.rollout import Proposer
from rl_modules.data.options import Data, Demonstrations
from rl_modules.engine.budget import Budget
from rl_modules.engine.collection import Collection
from rl_modules.engine.guide import Guide
from rl_modules.engine.hooks import Hooks
from rl_modules.engine.job import Job
from rl_modules.engine.plan import Plan, Stage
from rl_modules.learners.base import Learner
from rl_modules.rewards.base import Reward
from rl_modules.rewards.discriminator import Discriminator, DiscriminatorReward, DiscriminatorSettings
from rl_modules.rewards.distance import SquaredDistanceReward, ThresholdReward
from rl_modules.rewards.task import Lasting, Rescaled, Rewarding, RewardOptions, StoredReward, TaskReward
from rl_modules.run.context import AGENT, PlannedJob, RunContext
from rl_modules.run.graph_search import distance_of, waypoints
from rl_modules.run.maze_pictures import draw_maze
from rl_modules.run.warm_start import WarmStart, warm_start
from rl_modules.settings import setting

_VALIDATION_BATCHES = 20
_CLONING_UPDATES, _CLONING_WEIGHT = 3000, 300.0
_DEMO_SHARE = 0.25  # of each online batch


@dataclass(frozen=True)
class FineTuning:
    heading = "Datasets"
    pretrain_epochs: int = setting(2, "with data and --online, the offline epochs before the --n-epochs online ones", 0)
    offline_share: float = setting(
        0.5, "with data and --online, the share of each online batch that comes from the data", 0, 0.999
    )


class ReplayAgent(Hooks):
    """Builds the plan of one learner that `make_agent` makes for a reward. A subclass may override any of the hooks.

    Attributes:
        proposer, narrow: For a subclass whose agent is given other goals than the task's, in episodes and in batches.
        job: The agent's latest, on the ranks that learn.
    """

    proposer: Proposer | None = None
    narrow: Narrow | None = None
    job: Job | None = None

    def __init__(
        self, context: RunContext, make_agent: Callable[[Reward], Learner], reward: Reward | None = None
    ) -> None:
        """Without a `reward`, it is the one that the settings name."""
        self.context, scale = context, context.settings.or_default(RewardOptions).reward_scale
        reward, self._discriminator = (reward, None) if reward else _reward(context)
        self.reward = reward if scale == 1 else Rescaled(reward, scale)
        self.agent = context.synchronised(make_agent(self.reward))
        self.policy, self._average = context.policy(self.agent)
        self._distance = distance_of(context, self.agent, self.reward)

    def plan(self) -> Plan:
        context, settings = self.context, self.context.settings
        data = context.data() if Data in settings else []
        if Collection not in settings:
            stages = [context.stage("offline", self._jobs(data))]
        elif FineTuning in settings:
            tuning = settings[FineTuning]
            offline = context.stage("offline", self._jobs(data), epochs=tuning.pretrain_epochs)
            stages = [offline, *self._online(data, tuning.offline_share)]
        elif settings.or_default(Demonstrations).demos:
            stages = self._from_demonstrations(context.demonstrations())
        else:
            stages = self._online([], 0)
        if settings.or_default(GraphSearch).graph_search:
            self.policy.waypoints = waypoints(context, self._distance, data)
        held_out = context.training_data.held_out()
        self._validation = context.sampling.sampler(held_out) if held_out else None
        return context.plan(self.policy, stages, self)

    def noise_left(self) -> float:
        """The present factor of the exploration noise."""
        return 1.0

    def on_start(self) -> None:
        warm_start(self.context, self.agent, self.policy)

    def metrics(self) -> dict[str, float]:
        """Each `Loss/NAME` as `Validation/NAME`, if the run has data that is held out."""
        losses = self.job.losses_on(self._validation, _VALIDATION_BATCHES) if self.job and self._validation else {}
        return {name.replace("Loss/", "Validation/"): value for name, value in losses.items() if "Loss/" in name}

    def draw(self, folder: Path) -> None:
        if self.context.task.maze_walls is not None:
            draw_maze(self.context.task, self.policy, self._distance, folder)

    def _from_demonstrations(self, demos: Sequence[ReplaySource]) -> list[Stage]:
        """Cloning trains the critic too. A saved policy takes the clone's place."""
        context = self.context
        if context.settings[WarmStart].init_policy:
            return self._online(demos, _DEMO_SHARE)
        cycles = math.ceil(_CLONING_UPDATES / context.settings[Budget].n_batches)
        jobs = self._jobs(demos, Guide(_CLONING_WEIGHT, self.reward.bounds[1]))
        cloning = context.stage("cloning", jobs, cycles=cycles)
        return [cloning, *self._online(demos, _DEMO_SHARE, cloned_for=cycles * cloning.updates_per_cycle)]

    def _online(self, data: Sequence[ReplaySource], offline_share: float, cloned_for: int = 0) -> list[Stage]:
        """`cloned_for` are the updates that have cloned the data."""
        context = self.context
        starts_well = bool(cloned_for or context.settings.or_default(WarmStart).init_policy)
        weight = context.settings.or_default(Demonstrations).guidance
        guide = Guide(weight, self.reward.bounds[1], cloned_for, self.policy.actor if starts_well else None)
        buffer, replay = context.replay(shared=True)
        collector = context.collector(context.exploration(self.policy, self.noise_left), buffer, proposer=self.proposer)
        sources = [replace(source, share=source.share * offline_share) for source in data]
        jobs = self._jobs([*sources, replace(replay, share=1 - offline_share)], guide if weight else None)
        warm_up = context.warm_up(collector, not starts_well, proposer=self.proposer)
        return [*warm_up, context.stage("online", jobs, collector)]

    def _jobs(self, sources: Sequence[ReplaySource], guide: Guide | None = None) -> list[PlannedJob]:
        context, jobs = self.context, []
        if critic := self._discriminator:
            updates, reward = context.settings[DiscriminatorSettings].disc_iter, TaskReward(context.task)
            jobs.append(context.job("discriminator", critic, sources, reward, None, updates, published=False))
        agent = context.job(
            AGENT, self.agent, sources, self.reward, self._average, narrow=self.narrow, published=False, guide=guide
        )
        self.job = agent.job
        return [*jobs, agent]


def _reward(context: RunContext) -> tuple[Reward, Discriminator | None]:
    config = context.settings.or_default(Rewarding)
    if not context.task.spec.goal:
        return StoredReward(), None
    if config.reward_type == "disc":
        discriminator = context.synchronised(Discriminator(context.inputs, context.settings[DiscriminatorSettings]))
        return DiscriminatorReward(discriminator), discriminator
    if config.reward_type in ("square", "laplace"):
        return SquaredDistanceReward(context.inputs, order=2 if config.reward_type == "square" else 1), None
    sparse: Reward = TaskReward(context.task) if config.threshold is None else ThresholdReward(config.threshold)
    sparse = Rescaled(sparse, shift=1.0) if config.reward_type == "positive" else sparse
    ends = context.task.contract.ends_with_best_reward and config.threshold is None and sparse.bounds[1] > 0
    lasts = ends and context.settings.or_default(RewardOptions).lasting_success
    return context.with_outcomes(Lasting(sparse, context.discount("--lasting-success")) if lasts else sparse), None
