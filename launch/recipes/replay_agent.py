"""The plan of one agent that learns from data, from its own episodes, or from one and then both."""

from collections.abc import Callable, Sequence

from her_modules.sampler import Pool
from launch.recipes.workshop import Workshop, scaled
from launch.settings import Averaging, Budget, Collection, Data, FineTuning, Rewarding
from rl_modules import behaviours
from rl_modules.job import Job
from rl_modules.learners.base import Learner, target_of
from rl_modules.plan import Plan, Source, Stage
from rl_modules.policy import Policy
from rl_modules.rewards.base import Reward
from rl_modules.rewards.discriminator import Discriminator, DiscriminatorReward, DiscriminatorSettings
from rl_modules.rewards.distance import SquaredDistanceReward, ThresholdReward
from rl_modules.rewards.task import Shifted, TaskReward
from rl_modules.update import Average, TargetSettings, Update

# The settings of an agent that reads a reward and keeps targets.
VALUE_GROUPS = (Rewarding, DiscriminatorSettings, TargetSettings)


class ReplayAgent:
    def __init__(self, shop: Workshop, make_agent: Callable[[Reward], Learner]) -> None:
        self.shop, self.budget = shop, shop.settings[Budget]
        self.reward, discriminator = _reward(shop)
        agent = shop.synchronised(make_agent(self.reward))
        polyak = shop.settings[Averaging].policy_polyak
        average = Average(agent.actor, target_of(agent.actor), polyak) if polyak else None
        self.policy = Policy(shop.inputs, average.copy if average else agent.actor)
        # Stages share these, so fine-tuning carries on with the same optimiser state.
        self._updates: dict[str, tuple[Update, int]] = {}
        if shop.learners and discriminator:
            steps = shop.settings[DiscriminatorSettings].disc_iter
            self._updates["discriminator"] = Update(discriminator, shop.learners), steps
        if shop.learners:
            self._updates["agent"] = Update(agent, shop.learners, average), self.budget.n_batches

    def plan(self) -> Plan:
        shop, settings = self.shop, self.shop.settings
        data = shop.data() if Data in settings else []
        if Collection not in settings:
            stages = [self._stage("offline", self.budget.n_epochs, data)]
        elif FineTuning in settings:
            tuning = settings[FineTuning]
            stages = [self._stage("offline", tuning.pretrain_epochs, data), *self._online(data, tuning.offline_share)]
        else:
            stages = self._online([], 0)
        all_learn = len(shop.learner_ranks) == shop.world.size
        return Plan(shop.task, self.policy, shop.normalizer, stages, shop.seed, all_learn, shop.data_checksum)

    def _online(self, data: Sequence[Pool], offline_share: float) -> list[Stage]:
        collection, contract = self.shop.settings[Collection], self.shop.task.contract
        store, replay = self.shop.replay()
        filled = store if self.shop.learners else None
        controller = behaviours.aiming_near(self.policy, collection.near_goal) if collection.near_goal else self.policy
        exploring = behaviours.exploring(
            controller, contract, collection.exploration_noise, collection.random_eps, collection.noise_correlation
        )
        pools = [*scaled(data, offline_share), *scaled([replay], 1 - offline_share)]
        stages = [
            self._stage("online", self.budget.n_epochs, pools, Source(exploring, collection.episodes_per_cycle, filled))
        ]
        if collection.warmup_episodes:
            stages.insert(
                0, Stage("warm-up", 1, 1, Source(behaviours.uniform(contract), collection.warmup_episodes, filled))
            )
        return stages

    def _stage(self, name: str, epochs: int, pools: Sequence[Pool], source: Source | None = None) -> Stage:
        shop, budget, sampler = self.shop, self.budget, self.shop.sampler(pools)
        targets = shop.settings[TargetSettings] if TargetSettings in shop.settings else TargetSettings()
        rewards = {"agent": self.reward, "discriminator": TaskReward(shop.task)}
        jobs = [
            Job(job, update, sampler, rewards[job], shop.task, shop.seed, budget.batch_size, count, targets)
            for job, (update, count) in self._updates.items()
        ]
        return Stage(name, epochs, budget.n_cycles, source, jobs, budget.n_batches)


def _reward(shop: Workshop) -> tuple[Reward, Discriminator | None]:
    chosen = shop.settings[Rewarding] if Rewarding in shop.settings else Rewarding()
    if chosen.reward_type == "disc":
        discriminator = shop.synchronised(Discriminator(shop.inputs, shop.settings[DiscriminatorSettings]))
        return DiscriminatorReward(discriminator), discriminator
    if chosen.reward_type in ("square", "laplace"):
        return SquaredDistanceReward(shop.inputs, order=2 if chosen.reward_type == "square" else 1), None
    sparse: Reward = TaskReward(shop.task) if chosen.threshold is None else ThresholdReward(chosen.threshold)
    return Shifted(sparse, 1.0) if chosen.reward_type == "positive" else sparse, None
