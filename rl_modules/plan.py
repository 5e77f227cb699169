"""A method, as data: stages built from small parts."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from her_modules.store import Store
from mpi_utils.normalizer import Normalizer
from rl_modules.envs.task import Task
from rl_modules.job import Job
from rl_modules.policy import Policy
from rl_modules.rollout import Behaviour


@dataclass(frozen=True)
class Source:
    behaviour: Behaviour
    episodes_per_cycle: int
    store: Store | None  # None on ranks that only collect


@dataclass(frozen=True)
class Stage:
    """Warm-up is a stage with no jobs, and offline training one with no source."""

    name: str
    epochs: int
    cycles_per_epoch: int
    source: Source | None = None
    jobs: Sequence[Job] = ()  # empty on ranks that only collect
    updates_per_cycle: int = 0  # of the agent; a stage without any is not evaluated

    @property
    def cycles(self) -> int:
        return self.epochs * self.cycles_per_epoch


@dataclass(frozen=True)
class Plan:
    task: Task
    policy: Policy
    normalizer: Normalizer
    stages: Sequence[Stage]
    seed: int
    all_ranks_learn: bool
    data_checksum: int = 0

    @property
    def cycles(self) -> int:
        return sum(stage.cycles for stage in self.stages)

    def stores(self) -> list[Store]:
        return list(dict.fromkeys(stage.source.store for stage in self.stages if stage.source and stage.source.store))

    def acting_tensors(self) -> dict[str, Tensor]:
        """What every rank holds, live: writing to them restores it."""
        moments = {name: torch.from_numpy(array) for name, array in self.normalizer.arrays().items()}
        return _named("policy", self.policy.state_dict()) | _named("normalizer", moments)

    def learning_tensors(self) -> dict[str, Tensor]:
        """What only learners hold."""
        tensors: dict[str, Tensor] = {}
        for job in (job for stage in self.stages for job in stage.jobs):
            tensors |= _named(job.name, job.update.tensors())
        return tensors


def _named(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}
