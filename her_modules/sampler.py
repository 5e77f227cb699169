"""Turns uniform draws into relabelled transitions.

Row i of the result depends on row i of the draws alone. That is what lets each learner take a slice of one global
batch, and a cycle's batches be sampled in one go. The host works out row numbers; the rows themselves are gathered
and mirrored on the learner's device.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from her_modules.episodes import Episodes
from her_modules.priority import MovementPriority
from her_modules.relabel import Relabeller
from her_modules.resident import Resident
from her_modules.symmetry import Symmetry


class Transitions(NamedTuple):
    """Raw values, one row per transition."""

    obs: Tensor
    achieved: Tensor
    goal: Tensor
    action: Tensor
    next_obs: Tensor
    next_achieved: Tensor
    next_goal: Tensor  # differs from `goal` only where the task moved it
    first_obs: Tensor
    first_achieved: Tensor
    other_goal: Tensor  # achieved in an unrelated transition
    terminated: Tensor  # under the original goal
    goal_offset: Tensor  # steps from `next_achieved` to a relabelled goal; 0 if not relabelled


@dataclass(frozen=True)
class Pool:
    """Episodes to sample from. `share` is their part of a batch, relative to the other pools' shares."""

    episodes: Callable[[], Episodes]
    share: float = 1.0
    priority: MovementPriority = MovementPriority()


class Sampler:
    def __init__(
        self,
        pools: Sequence[Pool],
        relabeller: Relabeller,
        symmetry: Symmetry | None = None,
        device: torch.device | str = "cpu",
    ) -> None:
        self.pools, self.relabeller, self.symmetry = pools, relabeller, symmetry or Symmetry()
        self._share_edges = np.cumsum([pool.share for pool in pools])
        self._device = torch.device(device)
        self._weight_edges: dict[Pool, tuple[Episodes, np.ndarray]] = {}
        self._residents: dict[Pool, Resident] = {}

    @property
    def draws_per_row(self) -> int:
        return 7 + len(self.symmetry)

    def sample(self, draws: np.ndarray) -> Transitions:
        """`draws` is [rows, draws_per_row], uniform on [0, 1)."""
        if len(self.pools) == 1:
            rows = self._from_pool(self.pools[0], draws[:, 1:7])
        else:
            chosen = _pick(self._share_edges, draws[:, 0])
            parts = [self._from_pool(pool, draws[chosen == index, 1:7]) for index, pool in enumerate(self.pools)]
            original_order = self._tensor(np.argsort(np.argsort(chosen, kind="stable")))
            rows = Transitions(*(torch.cat(column)[original_order] for column in zip(*parts, strict=True)))
        self._vary(rows, draws[:, 7:].T)
        return rows

    def _vary(self, rows: Transitions, draws: np.ndarray) -> None:
        """Applies the symmetry in place, with one line of draws for each of its parts."""
        observations = (rows.obs, rows.next_obs, rows.first_obs)
        goals = (rows.achieved, rows.goal, rows.next_achieved, rows.next_goal, rows.first_achieved, rows.other_goal)
        coins, parts = np.split(draws, [len(self.symmetry.reflections)])
        for mirror, coin in zip(self.symmetry.reflections, coins, strict=True):
            which = self._tensor(np.flatnonzero(coin < 0.5))
            for affine, columns in ((mirror.obs, observations), (mirror.goal, goals), (mirror.action, (rows.action,))):
                for column in columns:
                    column.index_copy_(0, which, affine(column.index_select(0, which)))
        for shift, part in zip(self.symmetry.shifts, parts, strict=True):
            signed = self._tensor((2 * part - 1).astype(np.float32))
            for vector, columns in ((shift.obs, observations), (shift.goal, goals)):
                moved = signed.outer(self._tensor(vector))
                for column in columns:
                    column.add_(moved)

    def _from_pool(self, pool: Pool, draws: np.ndarray) -> Transitions:
        episode_draw, step_draw, relabel_coin, goal_draw, other_coin, other_draw = draws.T
        episodes = pool.episodes()
        episode = _pick(self._edges(pool, episodes), episode_draw)
        first, length = episodes.starts[episode], episodes.lengths[episode]
        step = (step_draw * length).astype(np.int64)
        row = first + step
        relabelled, offset = self.relabeller(step, length, relabel_coin, goal_draw)
        other, other_fraction = np.divmod(other_draw * len(episodes), 1)
        other = other.astype(np.int64)
        other_row = episodes.starts[other] + 1 + (other_fraction * episodes.lengths[other]).astype(np.int64)
        swapped = other_coin < self.relabeller.other_share
        take, is_relabelled = self._resident(pool, episodes).take, self._tensor(relabelled[:, None])
        hindsight = take("achieved", np.where(swapped, other_row, row + 1 + offset))
        goal, next_goal = (
            torch.where(is_relabelled, hindsight, take("goal", np.where(swapped, other_row, at)))
            for at in (row, row + 1)
        )
        return Transitions(
            obs=take("obs", row),
            achieved=take("achieved", row),
            goal=goal,
            action=take("action", row),
            next_obs=take("obs", row + 1),
            next_achieved=take("achieved", row + 1),
            next_goal=next_goal,
            first_obs=take("obs", first),
            first_achieved=take("achieved", first),
            other_goal=take("achieved", other_row),
            terminated=self._tensor(episodes.terminated[episode] & (step == length - 1)),
            goal_offset=self._tensor(np.where(swapped, 0, offset)),
        )

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _resident(self, pool: Pool, episodes: Episodes) -> Resident:
        if pool not in self._residents:
            self._residents[pool] = Resident(episodes, self._device)
        self._residents[pool].catch_up(episodes)
        return self._residents[pool]

    def _edges(self, pool: Pool, episodes: Episodes) -> np.ndarray:
        """Cumulative episode weights. In proportion to length, so that every step is equally likely."""
        if not len(episodes):
            raise ValueError("cannot sample before an episode is complete")
        if pool not in self._weight_edges or self._weight_edges[pool][0] is not episodes:
            self._weight_edges[pool] = episodes, np.cumsum(episodes.lengths * pool.priority(episodes))
        return self._weight_edges[pool][1]


def _pick(edges: np.ndarray, draw: np.ndarray) -> np.ndarray:
    return np.searchsorted(edges[:-1], draw * edges[-1], side="right")
