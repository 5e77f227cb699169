"""The parts that every recipe builds the same way."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import torch

from her_modules.episodes import COLUMNS
from her_modules.priority import MovementPriority
from her_modules.relabel import Relabeller
from her_modules.sampler import Pool, Sampler
from her_modules.store import Store
from launch.console import Console
from launch.settings import Budget, Collection, Experiment, Layout, Relabelling, Settings
from launch.training_data import load_training_data
from mpi_utils.devices import choose_device
from mpi_utils.errors import BadInput
from mpi_utils.flat import broadcast_module_
from mpi_utils.normalizer import Normalizer
from mpi_utils.pause import Pause
from mpi_utils.streams import stream
from rl_modules.envs import catalog
from rl_modules.envs.task import Task
from rl_modules.learners.base import Learner
from rl_modules.networks.inputs import Inputs, InputSettings

if TYPE_CHECKING:
    from mpi_utils.world import World

SomeLearner = TypeVar("SomeLearner", bound=Learner)


class Workshop:
    """The task, the ranks and the settings of a run. Every rank builds the same parts in the same order."""

    def __init__(
        self, settings: Settings, world: "World", console: Console | None = None, pause: Pause | None = None
    ) -> None:
        self.settings, self.world, self.console = settings, world, console or Console(speaks=False)
        self.pause = pause or Pause(world)
        experiment = settings[Experiment]
        self.seed = experiment.seed
        self.device, gpus = choose_device(settings[Layout].device, world)
        self.learner_ranks = world.learner_ranks(settings[Layout].learners, settings[Budget].batch_size, gpus)
        self.learners = world.subgroup(self.learner_ranks)
        if self.learners and self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        self.task = Task(experiment.env, catalog.with_noise(experiment.env_kwargs, experiment.env_noise))
        contract = self.task.contract
        self.inputs = Inputs(contract.sizes, settings[InputSettings], contract.action_low, contract.action_high)
        self.normalizer = Normalizer(self.inputs.widths)
        self.data_lines: dict[str, str] = {}  # for the banner
        self.data_checksum = 0
        torch.set_num_threads(world.threads)
        torch.manual_seed(stream(self.seed, "weights").integers(2**63))

    def synchronised(self, learner: SomeLearner) -> SomeLearner:
        broadcast_module_(self.world, learner)
        return learner.to(self.device) if self.learners else learner

    def sampler(self, pools: Sequence[Pool]) -> Sampler:
        chosen = self.settings[Relabelling]
        relabeller = Relabeller(chosen.replay_strategy, chosen.relabel_percent, chosen.other_goal_percent)
        return Sampler(pools, relabeller, self.task.symmetry if chosen.symmetry else None, self.device)

    def data(self) -> list[Pool]:
        """The datasets, with shares that add up to 1. Fits the normalizer to them, once."""
        parts = load_training_data(self.settings, self.task, self.world, self.console, self.pause)
        self.data_lines = {f"data {number}": part.description for number, part in enumerate(parts, 1)}
        shares = [(part.episodes, self.world.share(range(len(part.episodes)))) for part in parts]
        own = [episodes.select(slice(share.start, share.stop)) for episodes, share in shares]
        self.normalizer.merge(self.world, (chunk for episodes in own for chunk in self.inputs.samples(episodes)))
        self.inputs.adopt(self.normalizer)
        terms = np.array([part.episodes.checksum(self.world.rank, self.world.size) for part in parts])
        self.world.sum_(terms)
        self.data_checksum = zlib.crc32(repr((terms.tolist(), [round(part.share, 9) for part in parts])).encode())
        return [Pool(part.get_episodes, part.share) for part in parts]

    def replay(self) -> tuple[Store, Pool]:
        collection, contract = self.settings[Collection], self.task.contract
        size = collection.buffer_size
        if size < contract.horizon:
            raise BadInput(f"--buffer-size {size} cannot hold one episode of {contract.horizon} steps.")
        needed = 4 * size * sum(map(contract.sizes.of, COLUMNS))
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        if needed > memory:
            raise BadInput(
                f"--buffer-size {size} needs {needed / 1e9:.0f} GB on each learner, "
                f"and this machine has {memory / 1e9:.0f} GB."
            )
        store = Store(contract.sizes, size, contract.horizon)
        priority = MovementPriority(collection.moved_weight, collection.moved_distance, collection.moved_balanced)
        return store, Pool(lambda: store.episodes, priority=priority)


def scaled(pools: Sequence[Pool], share: float) -> list[Pool]:
    return [replace(pool, share=pool.share * share) for pool in pools]
