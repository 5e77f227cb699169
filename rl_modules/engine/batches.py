"""A learner's batches: the transitions, rewards, goals and noise of each update."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from her_modules.episodes import OUTCOME
from her_modules.goals import DRAWS_PER_GOAL
from her_modules.sampler import Located, Sampler
from her_modules.transitions import fields_read_by
from mpi_utils.streams import uniform_rows
from rl_modules.engine.guide import Guide
from rl_modules.engine.outcomes import NEXT_FIELDS, Endings, NStep, over_window
from rl_modules.learners.base import Learner, Sample
from rl_modules.networks.trainable import Batch
from rl_modules.rewards.base import Reward

# Batches are sampled together, up to this many rows: more fall out of the cache.
_ROWS_AT_ONCE = 8192


@dataclass
class BatchSource:
    """Update j draws one global batch and its noise from (seed, name, j), and this learner rank takes `rows` of it.

    It gathers the fields that the learner, the reward and the endings read, and the goals that the learner names.
    """

    name: str
    learner: Learner
    sampler: Sampler
    reward: Reward
    endings: Endings
    n_step: NStep
    seed: int
    batch_size: int
    rows: range
    device: torch.device
    guide: Guide | None = None

    def batches(self, updates: range, note: Callable[[Located], None] = lambda located: None) -> Iterator[Batch]:
        """The prepared batch of each update. `note` is told where the rows lie."""
        at_once = max(1, _ROWS_AT_ONCE // len(self.rows))
        for start in range(0, len(updates), at_once):
            prepared = self.learner.prepare(sample := self.sample(updates[start : start + at_once], note))
            prepared = prepared | self.guide(sample, prepared) if self.guide else prepared
            for pieces in zip(*(tensor.split(len(self.rows)) for tensor in prepared.values()), strict=True):
                yield dict(zip(prepared, pieces, strict=True))

    @property
    def further_draws(self) -> int:
        """For each row besides the sampler's: the learner's noise, then its extra goals."""
        return self.learner.noise_width + DRAWS_PER_GOAL * len(self.learner.extra_goals)

    def sample(self, updates: range, note: Callable[[Located], None] = lambda located: None) -> Sample:
        """The rows of these updates, one batch after the other."""
        sampler, width = self.sampler, self.sampler.draws_per_row + self.further_draws
        draws = np.concatenate([uniform_rows(self.seed, self.name, each, self.rows, width) for each in updates])
        for_sampler, further = np.split(draws, [sampler.draws_per_row], 1)
        located = sampler.locate(for_sampler)
        note(located)
        numbers = np.repeat(updates, len(self.rows))
        return self.sample_at(located, numbers, further)

    def sample_at(self, located: Located, numbers: np.ndarray, draws: np.ndarray) -> Sample:
        """The located rows, each for the update of that number. `draws` is [rows, further_draws]."""
        learner, sampler, device = self.learner, self.sampler.gathering(self._fields()), self.device
        for_noise, for_goals = np.split(draws, [learner.noise_width], 1)
        later = sampler.gathering(self._fields_of_later_steps())
        window = [sampler.gather(located), *(later.gather(located, ahead) for ahead in range(1, self.n_step.steps))]
        any_terminated = bool(located.indices.episode_terminated.any())
        ends = [self.endings(rows, any_terminated) for rows in window]
        steps_left = torch.from_numpy(located.indices.steps_left).to(device)
        rows, reward, terminated, discount = over_window(window, ends, steps_left, self.reward, self.n_step.gamma)
        resting_reward = None
        if learner.reads_resting_reward:
            unknown = reward.new_full((len(reward), len(OUTCOME)), math.nan)
            at_rest = (
                rows._replace(achieved=at, next_achieved=at, outcome=unknown, terminated=rows.terminated & False)
                for at in (rows.achieved, rows.next_achieved)
            )
            resting_reward = torch.stack([self.reward(resting) for resting in at_rest], 1)
        noise = torch.from_numpy(for_noise).float().to(device)
        update = torch.from_numpy(numbers).to(device)
        importance = torch.from_numpy(located.indices.importance).to(device) if sampler.is_prioritised else None
        goals = sampler.goals(located, learner.extra_goals, for_goals) if learner.extra_goals else {}
        return Sample(rows, reward, terminated, noise, update, resting_reward, importance, discount, goals)

    def _fields(self) -> set[str]:
        resting = {"achieved", "next_achieved"} if self.learner.reads_resting_reward else set()
        guiding = Guide.reads_fields if self.guide else ()
        return resting.union(guiding) | fields_read_by(self.learner, "prepare") | self._fields_of_outcomes()

    def _fields_of_later_steps(self) -> frozenset[str]:
        """In an n-step window, the learner reads of these steps only where they lead."""
        return self._fields_of_outcomes() | self._fields().intersection(NEXT_FIELDS)

    def _fields_of_outcomes(self) -> frozenset[str]:
        return fields_read_by(self.reward, "__call__") | fields_read_by(self.endings, "__call__")
