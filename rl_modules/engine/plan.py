"""A method as the loop sees it: a plan of stages, each of which collects episodes, runs jobs, or does both.

`RunContext` builds these.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import torch
from torch import Tensor, nn

from her_modules.replay_buffer import ReplayBuffer
from mpi_utils.normalizer import Normalizer
from rl_modules.acting.policy import Policy
from rl_modules.engine.collection import Collector
from rl_modules.engine.hooks import Hooks, overrides
from rl_modules.engine.job import Job
from rl_modules.envs.task import Task
from rl_modules.structure.contacts.search import ContactSearch
from rl_modules.structure.symmetries.search import SymmetrySearch


@dataclass(frozen=True)
class Stage:
    """A run of cycles that are all alike. Warm-up is a stage with no jobs, offline training one with no collector."""

    name: str
    epochs: int
    cycles_per_epoch: int
    collector: Collector | None = None
    jobs: Sequence[Job] = ()  # empty on ranks that only collect
    updates_per_cycle: int = 0  # of the agent; a stage without any is not evaluated
    updates_per_step: float | None = None  # if set, the agent's updates follow the steps collected instead
    prepares: bool = False  # its jobs run although the agent has no updates

    @property
    def cycles(self) -> int:
        return self.epochs * self.cycles_per_epoch

    def updates_due(self, steps_before: int, steps_after: int) -> int:
        """Fractions carry over from cycle to cycle, so the ratio holds for episodes of any length."""
        if self.updates_per_step is None:
            return self.updates_per_cycle
        return math.floor(steps_after * self.updates_per_step) - math.floor(steps_before * self.updates_per_step)


@dataclass(frozen=True)
class Plan:
    """All that the loop needs to train one method: the task, the policy, the stages, and the state to save."""

    task: Task
    policy: Policy
    normalizer: Normalizer
    stages: Sequence[Stage]
    seed: int
    learns: bool  # whether this rank does
    all_ranks_learn: bool
    hooks: Hooks
    data_checksum: int = 0
    published: Sequence[nn.Module] = ()  # learned networks, besides the policy, that every rank needs
    acting_state: dict[str, Tensor] = field(default_factory=dict)  # to save, besides networks and buffers
    learning_state: dict[str, Tensor] = field(default_factory=dict)  # the same, where only learners hold it
    headline: str = "success_rate"  # the score that logs, curves and the best epoch go by
    grows: Sequence[str] = ()  # tensors that have more rows under a larger budget
    search: SymmetrySearch | None = None  # on the ranks that learn
    contacts: ContactSearch | None = None

    @property
    def cycles(self) -> int:
        return sum(stage.cycles for stage in self.stages)

    @property
    def scores_itself(self) -> bool:
        """Whether the method has an evaluation of its own, as one without goals does."""
        return overrides(self.hooks, "evaluate")

    def position(self, cycles: int) -> list[int]:
        """How many cycles each stage has run, of those that have begun after this many in all."""
        starts = accumulate((stage.cycles for stage in self.stages), initial=0)
        return [min(stage.cycles, cycles - at) for stage, at in zip(self.stages, starts, strict=False) if at < cycles]

    def buffers(self) -> list[ReplayBuffer]:
        return list(dict.fromkeys(each for stage in self.stages if stage.collector for each in stage.collector.buffers))

    def jobs(self) -> list[Job]:
        return [job for stage in self.stages for job in stage.jobs]

    def owners_of_python_state(self) -> dict[str, object]:
        """The objects whose plain attributes a checkpoint holds, by name."""
        return {job.name: job.learner for job in self.jobs()} | {"hooks": self.hooks}

    def acting_tensors(self) -> dict[str, Tensor]:
        """What every rank holds, live: writing to them restores it."""
        moments = {name: torch.from_numpy(array) for name, array in self.normalizer.arrays().items()}
        return _named("policy", self.policy.state_dict()) | _named("normalizer", moments) | self.acting_state

    def learning_tensors(self) -> dict[str, Tensor]:
        """What only learners hold."""
        tensors = dict(self.learning_state)
        for job in self.jobs():
            tensors |= _named(job.name, job.optimizer.tensors())
            tensors |= _named(f"guide.{job.guide.first}", job.guide.tensors()) if job.guide else {}
        return tensors


def _named(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}
