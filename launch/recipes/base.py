"""What a recipe is, and the parts that every recipe builds the same way."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import torch

from her_modules.episodes import COLUMNS
from her_modules.relabel import Relabeller
from her_modules.sampler import Pool, Sampler
from her_modules.store import Store
from launch.settings import Budget, Collection, Experiment, Layout, Relabelling, Settings
from mpi_utils.errors import BadInput
from mpi_utils.flat import broadcast_module_
from mpi_utils.normalizer import Normalizer
from mpi_utils.streams import stream
from rl_modules import behaviours
from rl_modules.envs.task import Task
from rl_modules.job import Job
from rl_modules.learners.base import Learner
from rl_modules.networks.inputs import Inputs, InputSettings
from rl_modules.networks.mlp import MLP
from rl_modules.plan import Plan, Source, Stage
from rl_modules.policy import Policy
from rl_modules.rewards.base import Reward
from rl_modules.update import TargetSettings, Update

if TYPE_CHECKING:
    from mpi_utils.world import World

SomeLearner = TypeVar("SomeLearner", bound=Learner)


@dataclass(frozen=True)
class Recipe:
    groups: Sequence[type]  # the settings it reads; any other flag is refused
    preset: Callable[[str, str], dict[str, Any]]  # (preset, task) -> departures from the groups' defaults
    build: Callable[["Workshop"], Plan]


class Workshop:
    """The task, the ranks and the settings of a run. Every rank builds the same parts in the same order."""

    def __init__(self, settings: Settings, world: "World") -> None:
        self.settings, self.world = settings, world
        self.seed = settings[Experiment].seed
        self.device = _device(settings[Layout].device, world.seat.local_rank)
        self.learner_ranks = world.learner_ranks(settings[Layout].learners, settings[Budget].batch_size)
        self.learners = world.subgroup(self.learner_ranks)
        self.task = Task(settings[Experiment].env, settings[Experiment].env_kwargs)
        contract = self.task.contract
        self.inputs = Inputs(contract.sizes, settings[InputSettings], contract.action_low, contract.action_high)
        self.normalizer = Normalizer(self.inputs.widths)
        torch.set_num_threads(world.threads)
        torch.manual_seed(stream(self.seed, "weights").integers(2**63))

    def synchronised(self, learner: SomeLearner) -> SomeLearner:
        broadcast_module_(self.world, learner)
        return learner.to(self.device) if self.learners else learner

    def sampler(self, pools: Sequence[Pool]) -> Sampler:
        relabelling = self.settings[Relabelling]
        relabeller = Relabeller(relabelling.replay_strategy, relabelling.relabel_percent)
        return Sampler(pools, relabeller, self.task.reflections if relabelling.symmetry else ())

    def replay(self) -> tuple[Store, Pool]:
        collection, contract = self.settings[Collection], self.task.contract
        if collection.buffer_size < contract.horizon:
            raise BadInput(
                f"--buffer-size {collection.buffer_size} cannot hold one episode of {contract.horizon} steps."
            )
        needed = 4 * collection.buffer_size * sum(map(contract.sizes.of, COLUMNS))
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        if needed > memory:
            raise BadInput(
                f"--buffer-size {collection.buffer_size} needs {needed / 1e9:.0f} GB on each learner, "
                f"and this machine has {memory / 1e9:.0f} GB."
            )
        store = Store(contract.sizes, collection.buffer_size, contract.horizon)
        return store, Pool(lambda: store.episodes, 1.0, collection.moved_weight, collection.moved_distance)

    def agent_jobs(self, learner: Learner, sampler: Sampler, reward: Reward) -> list[Job]:
        if self.learners is None:
            return []
        budget, update = self.settings[Budget], Update(learner, self.learners)
        targets = self.settings[TargetSettings]
        return [
            Job("agent", update, sampler, reward, self.task, self.seed, budget.batch_size, budget.n_batches, targets)
        ]

    def online_stages(self, policy: Policy, store: Store, jobs: Sequence[Job]) -> list[Stage]:
        budget, collection, contract = self.settings[Budget], self.settings[Collection], self.task.contract
        filled = store if self.learners else None
        exploring = behaviours.exploring(policy, contract, collection.noise_eps, collection.random_eps)
        source = Source(exploring, collection.episodes_per_cycle, filled)
        training = Stage("online", budget.n_epochs, budget.n_cycles, source, jobs, budget.n_batches)
        if not collection.warmup_episodes:
            return [training]
        return [
            Stage("warm-up", 1, 1, Source(behaviours.uniform(contract), collection.warmup_episodes, filled)),
            training,
        ]

    def policy(self, actor: MLP) -> Policy:
        return Policy(self.inputs, actor)

    def plan(self, policy: Policy, stages: Sequence[Stage]) -> Plan:
        return Plan(self.task, policy, self.normalizer, stages, self.seed, len(self.learner_ranks) == self.world.size)


def _device(wanted: str, local_rank: int) -> torch.device:
    if wanted != "cuda":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise BadInput(f"--device cuda needs a GPU, and torch {torch.__version__} sees none. Use --device cpu.")
    return torch.device("cuda", local_rank % torch.cuda.device_count())
