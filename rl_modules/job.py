"""A cycle's worth of updates for one learner."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch

from her_modules.sampler import Sampler
from mpi_utils.streams import stream
from rl_modules.capture import fastest
from rl_modules.envs.task import Task
from rl_modules.learners.base import Batch, Metrics, Sample
from rl_modules.rewards.base import Reward
from rl_modules.update import Step, TargetSettings, Update

# Batches are sampled together, up to this many rows: more fall out of the cache.
_ROWS_AT_ONCE = 8192


@dataclass
class Job:
    """Update j draws one global batch and its noise from (seed, name, j), and each learner takes a slice."""

    name: str
    update: Update
    sampler: Sampler
    reward: Reward
    task: Task
    seed: int
    batch_size: int
    updates_per_cycle: int
    targets: TargetSettings = field(default_factory=TargetSettings)

    def __post_init__(self) -> None:
        self._rows = self.update.learners.share(range(self.batch_size))
        self._weight = self.update.gradient.new_tensor(len(self._rows) / self.batch_size)
        self.step = Step(self.update, self._weight, self.targets)
        self._take_step: Callable[[Batch], Metrics] | None = None

    def run(self, cycle: int) -> dict[str, float]:
        """Returns the metrics of the cycle's last global batch. A collective of the learners."""
        updates = range(cycle * self.updates_per_cycle, (cycle + 1) * self.updates_per_cycle)
        # Adam's moments for dead units decay into denormals, which are many times slower to compute with.
        torch.set_flush_denormal(True)
        for batch in self.batches(updates):
            self._take_step = self._take_step or fastest(self.step, batch)
            metrics = self._take_step(batch)
        if self.targets.target_step == "cycle":
            self.update.move_targets(self.targets.polyak)
        torch.set_flush_denormal(False)
        with torch.no_grad():
            metrics = metrics | self.update.learner.checks(batch)
        means = (torch.stack(list(metrics.values())) * self._weight).cpu().double().numpy()
        self.update.learners.sum_(means)
        return dict(zip(metrics, means.tolist(), strict=True))

    def batches(self, updates: range) -> Iterator[Batch]:
        at_once = max(1, _ROWS_AT_ONCE // len(self._rows))
        for start in range(0, len(updates), at_once):
            prepared = self.update.learner.prepare(self._sample(updates[start : start + at_once]))
            for pieces in zip(*(tensor.split(len(self._rows)) for tensor in prepared.values()), strict=True):
                yield dict(zip(prepared, pieces, strict=True))

    def _sample(self, updates: range) -> Sample:
        for_sampler = self.sampler.draws_per_row
        shape = (self.batch_size, for_sampler + self.update.learner.noise_width)
        own = slice(self._rows.start, self._rows.stop)
        draws = np.concatenate([stream(self.seed, self.name, update).random(shape)[own] for update in updates])
        rows = self.sampler.sample(draws[:, :for_sampler])
        terminated, device = rows.terminated, self._weight.device
        if self.task.contract.ends_on_success:
            goals = (rows.next_achieved.cpu().numpy(), rows.goal.cpu().numpy())
            terminated = terminated.new_tensor(self.task.terminated(*goals))
        resting_reward = None
        if self.update.learner.reads_resting_reward:
            at_rest = (rows._replace(achieved=at, next_achieved=at) for at in (rows.achieved, rows.next_achieved))
            resting_reward = torch.stack([self.reward(resting) for resting in at_rest], 1)
        noise = torch.from_numpy(draws[:, for_sampler:]).float().to(device)
        numbers = torch.from_numpy(np.repeat(updates, len(self._rows))).to(device)
        return Sample(rows, self.reward(rows), terminated, noise, numbers, resting_reward)
