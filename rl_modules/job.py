"""A cycle's worth of updates for one learner."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch

from her_modules.sampler import Sampler, Transitions
from mpi_utils.streams import stream
from rl_modules.envs.task import Task
from rl_modules.learners.base import Batch, Sample
from rl_modules.rewards.base import Reward
from rl_modules.update import TargetSettings, Update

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
        self._metrics: defaultdict[str, list[torch.Tensor]] = defaultdict(list)

    def run(self, cycle: int) -> None:
        updates = range(cycle * self.updates_per_cycle, (cycle + 1) * self.updates_per_cycle)
        # Adam's moments for dead units decay into denormals, which are many times slower to compute with.
        torch.set_flush_denormal(True)
        for batch in self.batches(updates):
            metrics = self.update.step(batch, self._weight)
            if self.targets.target_step == "update":
                self.update.move_targets(self.targets.polyak)
        if self.targets.target_step == "cycle":
            self.update.move_targets(self.targets.polyak)
        torch.set_flush_denormal(False)
        with torch.no_grad():
            metrics |= self.update.learner.checks(batch)
        for name, value in metrics.items():
            self._metrics[name].append(value.detach())

    def batches(self, updates: range) -> Iterator[Batch]:
        at_once = max(1, _ROWS_AT_ONCE // len(self._rows))
        for start in range(0, len(updates), at_once):
            prepared = self.update.learner.prepare(self._sample(updates[start : start + at_once]))
            for pieces in zip(*(tensor.split(len(self._rows)) for tensor in prepared.values()), strict=True):
                yield dict(zip(prepared, pieces, strict=True))

    def take_metrics(self) -> dict[str, float]:
        """Means over each cycle's last global batch since the previous call. A collective of the learners."""
        means = np.array([float(torch.stack(values).mean() * self._weight) for values in self._metrics.values()])
        self.update.learners.sum_(means)
        taken = dict(zip(self._metrics, means.tolist(), strict=True))
        self._metrics.clear()
        return taken

    def _sample(self, updates: range) -> Sample:
        for_sampler = self.sampler.draws_per_row
        shape = (self.batch_size, for_sampler + self.update.learner.noise_width)
        own = slice(self._rows.start, self._rows.stop)
        draws = np.concatenate([stream(self.seed, self.name, update).random(shape)[own] for update in updates])
        rows = self.sampler.sample(draws[:, :for_sampler])
        terminated = self.task.terminated(rows.next_achieved, rows.goal, rows.terminated)

        def tensor(array: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(array).to(self._weight.device)

        noise = draws[:, for_sampler:].astype(np.float32)
        numbers = np.repeat(updates, len(self._rows))
        columns = [self.reward(rows), terminated, noise, numbers]
        if self.update.learner.reads_resting_reward:
            at_rest = (rows._replace(achieved=at, next_achieved=at) for at in (rows.achieved, rows.next_achieved))
            columns.append(np.stack([self.reward(resting) for resting in at_rest], 1))
        return Sample(Transitions(*map(tensor, rows)), *map(tensor, columns))
