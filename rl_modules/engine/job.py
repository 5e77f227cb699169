"""A cycle's worth of updates for one learner."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from her_modules.sampler import Located, Sampler
from mpi_utils.errors import BadInput
from mpi_utils.streams import uniform_rows
from rl_modules.engine import python_state
from rl_modules.engine.batches import BatchSource
from rl_modules.engine.capture import Captured, fastest
from rl_modules.engine.guide import Guide
from rl_modules.engine.optimizer import FlatOptimizer, TargetSettings, UpdateStep, flushing_denormals
from rl_modules.engine.outcomes import Endings, NStep
from rl_modules.envs.task import Task
from rl_modules.learners.base import Learner, Sample
from rl_modules.networks.trainable import ERRORS, Batch, Metrics
from rl_modules.rewards.base import Reward
from rl_modules.settings import setting
from rl_modules.settings.schedule import Schedule

# Is called now and then between updates, with the seconds that the rest of them would take.
Between = Callable[[float], None]

_MOST_HALVINGS = 2  # of the learning rates, so that a long run still learns
_TYPICAL_ROWS = 1024
_ROWS_BETWEEN_VOTES = 16_384  # of each learner. Agreeing on a pause takes a collective, so it is done seldom


@dataclass(frozen=True)
class UpdateSettings:
    """How the agent's updates change over a run."""

    heading = "Off-policy options"
    critic_warmup: int = setting(0, "updates that train only the critic, at the start", 0, rare=True)
    halve_lr_every: int = setting(
        0, "halve the learning rates after every this many updates, twice at most; 0 is never", 0, rare=True
    )


@dataclass
class Job:
    """Trains one learner: `updates_per_cycle` updates in each cycle of the stages that list this job.

    `name` chooses the job's random stream and names its tensors in checkpoints. `RunContext.job` builds one.
    """

    name: str
    optimizer: FlatOptimizer
    sampler: Sampler
    reward: Reward
    task: Task
    seed: int
    batch_size: int
    updates_per_cycle: int
    targets: TargetSettings = field(default_factory=TargetSettings)
    n_step: NStep = field(default_factory=NStep)
    endings: Endings | None = None  # by default the task's
    settings: UpdateSettings = field(default_factory=UpdateSettings)
    paced: bool = False  # runs the updates that its stage finds due, where that follows the steps collected
    every: int = 1  # cycles from one round of updates to the next
    block_rows: int = 1  # a learner's slice is a whole number of these
    guide: Guide | None = None

    def __post_init__(self) -> None:
        self.learner = cast(Learner, self.optimizer.learner)
        blocks = self.optimizer.learners.share(range(self.batch_size // self.block_rows))
        self._rows = range(blocks.start * self.block_rows, blocks.stop * self.block_rows)
        self._weight = self.optimizer.gradient.new_tensor(len(self._rows) / self.batch_size)
        self._ends = self.endings or Endings.of(self.task)
        self._rate_factor = Schedule(1.0, halve_every=self.settings.halve_lr_every, most_halvings=_MOST_HALVINGS)
        self.step = UpdateStep(self.optimizer, self._weight, self.targets)
        self._fastest: dict[tuple[bool, bool], Callable[[Batch], Metrics]] = {}
        self._python_state, self._may_record = python_state.python_state(self.learner), True

    def run(self, cycle: int, due: range | None = None, between: Between | None = None) -> dict[str, float]:
        """Returns the metrics of the cycle's last global batch. A collective of the learners.

        If `between` raises an Ending on any learner, all raise it.
        """
        first = cycle * self.updates_per_cycle
        updates = due if self.paced and due is not None else range(first, first + self.updates_per_cycle)
        if cycle % self.every or not updates:
            return {}
        if self.guide and updates.start == self.guide.first:
            draws = uniform_rows(self.seed, "guide", 0, range(_TYPICAL_ROWS), self.sampler.draws_per_row)
            self.guide.begin(self.single_steps(self.sampler.locate(draws)).reward)
        metrics, errors = Metrics(), []
        drawn: list[Located] = []
        logged = updates[-self.learner.actor_delay :]  # one of these updates the actor
        random_state, checked, learners = torch.get_rng_state(), 0, self.optimizer.learners
        began = time.perf_counter()
        stride = 1 if learners.size == 1 else math.ceil(_ROWS_BETWEEN_VOTES * learners.size / self.batch_size)
        for number, batch in zip(updates, self.batches(updates, drawn.append), strict=True):
            if between and (done := number - updates.start + 1) % stride == 0:
                learners.together(partial(between, (time.perf_counter() - began) * (len(updates) - done) / done))
            if len(drawn) > checked:  # `prepare` has run again, and before it perhaps a hook
                checked = len(drawn)
                self._notice_python_changes()
            with flushing_denormals():
                metrics |= self._take_step(number, batch, number in logged)
            if ERRORS in metrics:
                errors.append(metrics.pop(ERRORS).clone())  # a captured graph writes over its outputs
        if not torch.equal(random_state, torch.get_rng_state()):
            warnings.warn(
                f"{type(self.learner).__name__} draws from torch's own random generator, so its result "
                "depends on the ranks and on resumes. Set `noise_width`, and use `sample.noise` instead.",
                stacklevel=1,
            )
        self.optimizer.drop_denormals()
        if self.targets.target_step == "cycle":
            self.optimizer.move_targets(self.targets.polyak)
        if self.paced and self.sampler.is_prioritised and not errors:
            raise BadInput(
                f"--use-per needs each row's TD error, and the loss of {type(self.learner).__name__} gives "
                "none. Compute the critic's loss with rl_modules.critic_outcome."
            )
        if errors:
            self._refresh_priorities(drawn, torch.stack(errors))
        with torch.no_grad():
            metrics = metrics | self.learner.checks(batch)
        means = (torch.stack(list(metrics.values())) * self._weight).cpu().double().numpy()
        learners.sum_(means)
        return dict(zip(metrics, means.tolist(), strict=True))

    def batches(self, updates: range, note: Callable[[Located], None] = lambda located: None) -> Iterator[Batch]:
        """This learner rank's slice of each update's batch."""
        parts = (self.name, self.learner, self.sampler, self.reward, self._ends, self.n_step, self.seed)
        source = BatchSource(*parts, self.batch_size, self._rows, self._weight.device, self.guide)
        return source.batches(updates, note)

    def single_steps(self, located: Located) -> Sample:
        """These rows with their own step's reward, and with neither noise nor an update to serve."""
        parts = (self.name, self.learner, self.sampler, self.reward, self._ends, NStep(), self.seed)
        source, count = BatchSource(*parts, self.batch_size, self._rows, self._weight.device), len(located.source)
        return source.sample_at(located, np.zeros(count, np.int64), np.full((count, source.further_draws), 0.5))

    @torch.no_grad()
    def losses_on(self, sampler: Sampler, batches: int) -> dict[str, float]:
        """The mean metrics of whole batches from another sampler, the same ones at every call. It trains nothing."""
        learner, rows = self.learner, range(self.batch_size)
        parts = ("validation", learner, sampler, self.reward, self._ends, self.n_step, self.seed, self.batch_size)
        each = [
            learner.loss(batch)[1] for batch in BatchSource(*parts, rows, self._weight.device).batches(range(batches))
        ]
        return {name: fmean(float(metrics[name]) for metrics in each) for name in each[0] if name != ERRORS}

    def open_bounds(self, below: bool, above: bool) -> None:
        """Stops a learner from clipping its targets on a side where the task has paid more than it computes."""
        learner: Any = self.learner
        if (below or above) and isinstance(bounds := getattr(learner, "bounds", None), tuple):
            learner.bounds = (-math.inf if below else bounds[0], math.inf if above else bounds[1])
            if learner.bounds != bounds:
                self._fastest.clear()

    def _notice_python_changes(self) -> None:
        """A recorded update holds the Python values that it was recorded with."""
        if self._may_record and python_state.changes(self.learner, self._python_state):
            self._may_record = False
            self._fastest.clear()

    def _take_step(self, number: int, batch: Batch, with_metrics: bool = True) -> Metrics:
        in_turn = (number + 1) % self.learner.actor_delay == 0
        with_actor = in_turn and number >= self.settings.critic_warmup
        self.optimizer.scale_rates(self._rate_factor(number))
        if (kind := (with_actor, in_turn)) not in self._fastest:
            step = replace(self.step, with_actor=with_actor, moves_targets=in_turn)
            self._fastest[kind] = fastest(step, batch) if self._may_record else step
        take = self._fastest[kind]
        return take(batch, with_metrics=with_metrics) if isinstance(take, Captured) else take(batch)

    def _refresh_priorities(self, drawn: list[Located], errors: Tensor) -> None:
        """Every learner takes every slice's errors [updates, rows], in the order of the global batches."""
        sources = np.concatenate([located.source for located in drawn]).reshape(errors.shape)
        rows = np.concatenate([located.indices.row for located in drawn]).reshape(errors.shape)
        slices = self.optimizer.learners.gather_all((sources, rows, errors.cpu().numpy()))
        self.sampler.refresh(*(np.hstack(parts).ravel() for parts in zip(*slices, strict=True)))
