"""Turns uniform draws into relabelled transitions.

Row i of the result depends on row i of the draws alone. That is what lets each learner take a slice of one global
batch, and a cycle's batches be sampled in one go.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from her_modules.episodes import Episodes
from her_modules.priority import MovementPriority
from her_modules.relabel import Relabeller
from her_modules.symmetry import Reflection

Array = TypeVar("Array")


class Transitions(NamedTuple, Generic[Array]):
    """Raw values, one row per transition."""

    obs: Array
    achieved: Array
    goal: Array
    action: Array
    next_obs: Array
    next_achieved: Array
    next_goal: Array  # differs from `goal` only where the task moved it
    first_obs: Array
    first_achieved: Array
    other_goal: Array  # achieved in an unrelated transition
    terminated: Array  # under the original goal
    goal_offset: Array  # steps from `next_achieved` to a relabelled goal; 0 if not relabelled


@dataclass(frozen=True)
class Pool:
    """Episodes to sample from. `share` is their part of a batch, relative to the other pools' shares."""

    episodes: Callable[[], Episodes]
    share: float = 1.0
    priority: MovementPriority = MovementPriority()


class Sampler:
    def __init__(self, pools: Sequence[Pool], relabeller: Relabeller, reflections: Sequence[Reflection] = ()) -> None:
        self.pools, self.relabeller, self.reflections = pools, relabeller, reflections
        self._share_edges = np.cumsum([pool.share for pool in pools])
        self._weight_edges: dict[Pool, tuple[Episodes, np.ndarray]] = {}

    @property
    def draws_per_row(self) -> int:
        return 7 + len(self.reflections)

    def sample(self, draws: np.ndarray) -> Transitions[np.ndarray]:
        """`draws` is [rows, draws_per_row], uniform on [0, 1)."""
        if len(self.pools) == 1:
            rows = self._from_pool(self.pools[0], draws[:, 1:7])
        else:
            chosen = _pick(self._share_edges, draws[:, 0])
            parts = [self._from_pool(pool, draws[chosen == index, 1:7]) for index, pool in enumerate(self.pools)]
            original_order = np.argsort(np.argsort(chosen, kind="stable"))
            rows = Transitions(*(np.concatenate(column)[original_order] for column in zip(*parts, strict=True)))
        for reflection, coin in zip(self.reflections, draws[:, 7:].T, strict=True):
            _reflect(rows, reflection, np.flatnonzero(coin < 0.5))
        return rows

    def _from_pool(self, pool: Pool, draws: np.ndarray) -> Transitions[np.ndarray]:
        episode_draw, step_draw, relabel_coin, goal_draw, other_coin, other_draw = draws.T
        episodes = pool.episodes()
        edges = self._edges(pool, episodes)
        episode = _pick(edges, episode_draw)
        first, length = episodes.starts[episode], episodes.lengths[episode]
        step = (step_draw * length).astype(np.int64)
        row = first + step
        relabelled, offset = self.relabeller(step, length, relabel_coin, goal_draw)
        hindsight = episodes.achieved.take(row + 1 + offset, 0)
        other, other_fraction = np.divmod(other_draw * len(episodes), 1)
        other = other.astype(np.int64)
        other_row = episodes.starts[other] + 1 + (other_fraction * episodes.lengths[other]).astype(np.int64)
        other_achieved = episodes.achieved.take(other_row, 0)
        goal, next_goal = (np.where(relabelled[:, None], hindsight, episodes.goal.take(at, 0)) for at in (row, row + 1))
        if (swapped := np.flatnonzero(other_coin < self.relabeller.other_share)).size:
            other_desired = episodes.goal.take(other_row[swapped], 0)
            goal[swapped] = np.where(relabelled[swapped, None], other_achieved[swapped], other_desired)
            next_goal[swapped], offset[swapped] = goal[swapped], 0
        return Transitions(
            obs=episodes.obs.take(row, 0),
            achieved=episodes.achieved.take(row, 0),
            goal=goal,
            action=episodes.action.take(row, 0),
            next_obs=episodes.obs.take(row + 1, 0),
            next_achieved=episodes.achieved.take(row + 1, 0),
            next_goal=next_goal,
            first_obs=episodes.obs.take(first, 0),
            first_achieved=episodes.achieved.take(first, 0),
            other_goal=other_achieved,
            terminated=episodes.terminated[episode] & (step == length - 1),
            goal_offset=offset,
        )

    def _edges(self, pool: Pool, episodes: Episodes) -> np.ndarray:
        """Cumulative episode weights. In proportion to length, so that every step is equally likely."""
        if not len(episodes):
            raise ValueError("cannot sample before an episode is complete")
        if pool not in self._weight_edges or self._weight_edges[pool][0] is not episodes:
            self._weight_edges[pool] = episodes, np.cumsum(episodes.lengths * pool.priority(episodes))
        return self._weight_edges[pool][1]


def _pick(edges: np.ndarray, draw: np.ndarray) -> np.ndarray:
    return np.searchsorted(edges[:-1], draw * edges[-1], side="right")


def _reflect(rows: Transitions[np.ndarray], reflection: Reflection, which: np.ndarray) -> None:
    goals = (rows.achieved, rows.goal, rows.next_achieved, rows.next_goal, rows.first_achieved, rows.other_goal)
    for affine, columns in (
        (reflection.obs, (rows.obs, rows.next_obs, rows.first_obs)),
        (reflection.goal, goals),
        (reflection.action, (rows.action,)),
    ):
        for column in columns:
            column[which] = affine(column.take(which, 0))
