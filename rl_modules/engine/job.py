"""A cycle's worth of updates for one learner."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from her_modules.sampler import Located, Sampler
from mpi_utils.streams import stream
from rl_modules.accel.capture import fastest
from rl_modules.engine.optimizer import FlatOptimizer, TargetSettings, UpdateStep, flushing_denormals
from rl_modules.engine.outcomes import Endings, NStep, over_window
from rl_modules.envs.task import Task
from rl_modules.learners.base import ERRORS, Batch, Metrics, Sample
from rl_modules.rewards.base import Reward

# Batches are sampled together, up to this many rows: more fall out of the cache.
_ROWS_AT_ONCE = 8192
# A run that is extended must still learn.
_MOST_HALVINGS = 3


@dataclass
class Job:
    """Update j draws one global batch and its noise from (seed, name, j), and each learner takes a slice."""

    name: str
    update: FlatOptimizer
    sampler: Sampler
    reward: Reward
    task: Task
    seed: int
    batch_size: int
    updates_per_cycle: int
    targets: TargetSettings = field(default_factory=TargetSettings)
    n_step: NStep = field(default_factory=NStep)
    endings: Endings | None = None  # by default the task's
    critic_warmup: int = 0  # updates before the actor's first
    halve_lr_every: int = 0  # updates; 0 is never
    paced: bool = False  # runs the updates that its stage finds due, where that follows the steps collected
    every: int = 1  # cycles from one round of updates to the next

    def __post_init__(self) -> None:
        self._rows = self.update.learners.share(range(self.batch_size))
        self._weight = self.update.gradient.new_tensor(len(self._rows) / self.batch_size)
        self._ends = self.endings or Endings.of(self.task)
        self.step = UpdateStep(self.update, self._weight, self.targets)
        self._fastest: dict[tuple[bool, bool, int], Callable[[Batch], Metrics]] = {}

    def run(self, cycle: int, due: range | None = None) -> dict[str, float]:
        """Returns the metrics of the cycle's last global batch. A collective of the learners."""
        first = cycle * self.updates_per_cycle
        updates = due if self.paced and due is not None else range(first, first + self.updates_per_cycle)
        if cycle % self.every or not updates:
            return {}
        metrics, errors = Metrics(), []
        drawn: list[Located] = []
        for number, batch in zip(updates, self.batches(updates, drawn.append), strict=True):
            with flushing_denormals():
                metrics |= self._take_step(number, batch)
            if ERRORS in metrics:
                errors.append(metrics.pop(ERRORS).clone())  # a captured graph writes over its outputs
        if self.targets.target_step == "cycle":
            self.update.move_targets(self.targets.polyak)
        if errors:
            self._refresh_priorities(drawn, torch.stack(errors))
        with torch.no_grad():
            metrics = metrics | self.update.learner.checks(batch)
        means = (torch.stack(list(metrics.values())) * self._weight).cpu().double().numpy()
        self.update.learners.sum_(means)
        return dict(zip(metrics, means.tolist(), strict=True))

    def batches(self, updates: range, note: Callable[[Located], None] = lambda located: None) -> Iterator[Batch]:
        at_once = max(1, _ROWS_AT_ONCE // len(self._rows))
        for start in range(0, len(updates), at_once):
            prepared = self.update.learner.prepare(self._sample(updates[start : start + at_once], note))
            for pieces in zip(*(tensor.split(len(self._rows)) for tensor in prepared.values()), strict=True):
                yield dict(zip(prepared, pieces, strict=True))

    def _take_step(self, number: int, batch: Batch) -> Metrics:
        in_turn = (number + 1) % self.update.learner.actor_delay == 0
        with_actor = in_turn and number >= self.critic_warmup
        # The rates fall in a few steps, since a captured update holds its own for good.
        halvings = min(number // self.halve_lr_every, _MOST_HALVINGS) if self.halve_lr_every else 0
        if (kind := (with_actor, in_turn, halvings)) not in self._fastest:
            step = replace(self.step, with_actor=with_actor, moves_targets=in_turn, rate_factor=0.5**halvings)
            self._fastest[kind] = fastest(step, batch)
        return self._fastest[kind](batch)

    def _sample(self, updates: range, note: Callable[[Located], None]) -> Sample:
        for_sampler, device = self.sampler.draws_per_row, self._weight.device
        shape = (self.batch_size, for_sampler + self.update.learner.noise_width)
        own = slice(self._rows.start, self._rows.stop)
        draws = np.concatenate([stream(self.seed, self.name, update).random(shape)[own] for update in updates])
        located = self.sampler.locate(draws[:, :for_sampler])
        note(located)
        window = [self.sampler.gather(located, ahead) for ahead in range(self.n_step.steps)]
        any_terminated = bool(located.places.episode_terminated.any())
        ends = [self._ends(rows, any_terminated) for rows in window]
        steps_left = torch.from_numpy(located.places.steps_left).to(device)
        rows, reward, terminated, discount = over_window(window, ends, steps_left, self.reward, self.n_step.gamma)
        resting_reward = None
        if self.update.learner.reads_resting_reward:
            at_rest = (rows._replace(achieved=at, next_achieved=at) for at in (rows.achieved, rows.next_achieved))
            resting_reward = torch.stack([self.reward(resting) for resting in at_rest], 1)
        noise = torch.from_numpy(draws[:, for_sampler:]).float().to(device)
        numbers = torch.from_numpy(np.repeat(updates, len(self._rows))).to(device)
        importance = torch.from_numpy(located.places.importance).to(device) if self.sampler.is_prioritised else None
        return Sample(rows, reward, terminated, noise, numbers, resting_reward, importance, discount)

    def _refresh_priorities(self, drawn: list[Located], errors: Tensor) -> None:
        """Every learner takes every slice's errors [updates, rows], in the order of the global batches."""
        pools = np.concatenate([located.pool for located in drawn]).reshape(errors.shape)
        rows = np.concatenate([located.places.row for located in drawn]).reshape(errors.shape)
        slices = self.update.learners.gather_all((pools, rows, errors.cpu().numpy()))
        self.sampler.refresh(*(np.hstack(parts).ravel() for parts in zip(*slices, strict=True)))
