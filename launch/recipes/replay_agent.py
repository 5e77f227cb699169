"""The plan of one agent that learns from data, from its own episodes, or from one and then both."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from her_modules.sampler import Pool, Sampler
from launch.recipes.workshop import Workshop, scaled
from launch.settings import Budget, Collection, Data, FineTuning, OffPolicy, Relabelling, Rewarding
from mpi_utils.errors import BadInput
from rl_modules.job import Job
from rl_modules.keepers import WithCopies
from rl_modules.learners.base import Learner
from rl_modules.networks.factory import Actor
from rl_modules.plan import Plan, Source, Stage
from rl_modules.policy import load_policy
from rl_modules.rewards.base import Reward
from rl_modules.rewards.discriminator import Discriminator, DiscriminatorReward, DiscriminatorSettings
from rl_modules.rewards.distance import SquaredDistanceReward, ThresholdReward
from rl_modules.rewards.task import Lasting, Scaled, Shifted, TaskReward
from rl_modules.update import TargetSettings, Update
from rl_modules.warm_start import adopt_policy

# The settings of an agent that reads a reward and keeps targets.
VALUE_GROUPS = (Rewarding, DiscriminatorSettings, TargetSettings)


class ReplayAgent:
    def __init__(self, shop: Workshop, make_agent: Callable[[Reward], Learner], reward: Reward | None = None) -> None:
        """Without a `reward`, it is the one that the settings name."""
        self.shop, self.budget = shop, shop.settings[Budget]
        self.options = shop.settings.or_default(OffPolicy)
        reward, discriminator = (reward, None) if reward else _reward(shop)
        self.reward = reward if self.options.reward_scale == 1 else Scaled(reward, self.options.reward_scale)
        self.agent = agent = shop.synchronised(make_agent(self.reward))
        self.policy, average = shop.policy(agent)
        # Stages share these, so fine-tuning carries on with the same optimiser state.
        learners = shop.learners
        self._discriminator_update = Update(discriminator, learners) if learners and discriminator else None
        self._agent_update = Update(agent, learners, average) if learners else None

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
        return replace(shop.plan(self.policy, stages), start=self._adopt_policy if self.options.init_policy else None)

    def _adopt_policy(self) -> None:
        path, agent = str(self.options.init_policy), self.agent
        targets = [target for network, target in agent.targets() if network is agent.actor]
        actors = [actor for actor in (agent.actor, self.policy.actor, *targets) if isinstance(actor, Actor)]
        saved = load_policy(path)
        if len({policy.encoder and policy.encoder.checksum() for policy in (saved, self.policy)}) > 1:
            raise BadInput(
                f"{path} does not see as this run does. Give the --encoder that it was trained with, or none."
            )
        adopt_policy(saved, path, self.shop.inputs, self.shop.normalizer, actors)

    def _online(self, data: Sequence[Pool], offline_share: float) -> list[Stage]:
        shop, collection = self.shop, self.shop.settings[Collection]
        store, replay = shop.replay()
        source = Source(shop.exploration(self.policy), collection.episodes_per_cycle, store if shop.learners else None)
        source = replace(source, most_steps=self.options.episode_steps or None)
        if shop.learners and self.options.relabel_at == "store":
            chosen = shop.settings[Relabelling]
            keeper = WithCopies(store, round(chosen.copies), chosen.replay_strategy, shop.seed)
            source = replace(source, store=None, keeper=keeper)
        pools = [*scaled(data, offline_share), *scaled([shop.prioritised(replay)], 1 - offline_share)]
        collectors = shop.world.collector_ranks(shop.learner_ranks) if shop.overlaps else None
        online = self._stage("online", self.budget.n_epochs, pools, replace(source, collectors=collectors))
        return [*shop.warm_up(source, at_random=not self.options.init_policy), online]

    def _sampler(self, pools: Sequence[Pool]) -> Sampler:
        return self.shop.sampler(pools)

    def _stage(self, name: str, epochs: int, pools: Sequence[Pool], source: Source | None = None) -> Stage:
        shop, budget, sampler = self.shop, self.budget, self._sampler(pools)
        jobs = []
        if self._discriminator_update:
            steps = shop.settings[DiscriminatorSettings].disc_iter
            arguments = (TaskReward(shop.task), shop.task, shop.seed, budget.batch_size, steps)
            jobs.append(Job("discriminator", self._discriminator_update, sampler, *arguments))
        if self._agent_update:
            jobs.append(shop.agent_job(self._agent_update, sampler, self.reward))
        ratio = shop.settings[Collection].update_per_step if source else None
        return Stage(name, epochs, budget.n_cycles, source, jobs, budget.n_batches, ratio)


def _reward(shop: Workshop) -> tuple[Reward, Discriminator | None]:
    chosen = shop.settings.or_default(Rewarding)
    if chosen.reward_type == "disc":
        discriminator = shop.synchronised(Discriminator(shop.inputs, shop.settings[DiscriminatorSettings]))
        return DiscriminatorReward(discriminator), discriminator
    if chosen.reward_type in ("square", "laplace"):
        return SquaredDistanceReward(shop.inputs, order=2 if chosen.reward_type == "square" else 1), None
    sparse: Reward = TaskReward(shop.task) if chosen.threshold is None else ThresholdReward(chosen.threshold)
    sparse = Shifted(sparse, 1.0) if chosen.reward_type == "positive" else sparse
    ends = shop.task.contract.ends_with_best_reward and chosen.threshold is None and sparse.bounds[1] > 0
    lasts = ends and shop.settings.or_default(OffPolicy).lasting_success
    return Lasting(sparse, shop.settings.values()["gamma"]) if lasts else sparse, None
