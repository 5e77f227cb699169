"""Turns uniform draws into relabelled transitions.

Row i of the result depends on row i of the draws alone. That is what lets each learner take a slice of one global
batch, and a cycle's batches be sampled in one go. The host works out row numbers; the rows themselves are gathered
and mirrored on the learner's device.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from her_modules import old_names
from her_modules.device_cache import DeviceCache
from her_modules.episodes import Episodes
from her_modules.indices import DRAWS, IndexSampler, ReplaySource, SampleIndices, pick
from her_modules.relabel import Relabeller
from her_modules.symmetry import Symmetry

__all__ = ["Located", "ReplaySource", "Sampler", "Transitions"]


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
    own_goal: Tensor = torch.empty(0)  # the original goal
    info: Tensor = torch.empty(0)  # what the step's reward read besides the goals
    in_future: Tensor = torch.empty(0)  # whether the goal is one that this step or a later one achieved


_BY_SPACE = {
    "obs": ("obs", "next_obs", "first_obs"),
    "goal": ("achieved", "goal", "next_achieved", "next_goal", "first_achieved", "other_goal", "own_goal"),
    "action": ("action",),
}

# Keeps a part of each sampled goal, given one uniform draw per row.
Narrow = Callable[[Transitions, Tensor], Transitions]


class Located(NamedTuple):
    """Row numbers for a batch, in the order of its draws."""

    pool: np.ndarray
    places: SampleIndices
    symmetry_draws: np.ndarray  # and last, that of any narrowing


class Sampler:
    def __init__(
        self,
        pools: Sequence[ReplaySource],
        relabeller: Relabeller,
        symmetry: Symmetry | None = None,
        device: torch.device | str = "cpu",
        info_width: int = 0,
        narrow: Narrow | None = None,
    ) -> None:
        self.pools, self.relabeller, self.symmetry = pools, relabeller, symmetry or Symmetry()
        self.is_prioritised = any(pool.errors for pool in pools)
        self._device, self._info_width, self._narrow = torch.device(device), info_width, narrow
        self._locators: dict[ReplaySource, IndexSampler] = {}
        self._residents: dict[ReplaySource, DeviceCache] = {}

    @property
    def draws_per_row(self) -> int:
        return 1 + DRAWS + len(self.symmetry) + bool(self._narrow)

    def sample(self, draws: np.ndarray) -> Transitions:
        """`draws` is [rows, draws_per_row], uniform on [0, 1)."""
        return self.gather(self.locate(draws))

    def locate(self, draws: np.ndarray) -> Located:
        """The other pools stand in for one that is still empty."""
        edges = np.cumsum([pool.share if len(pool.episodes()) else 0 for pool in self.pools])
        if not edges[-1]:
            raise ValueError("cannot sample before an episode is complete")
        chosen = pick(edges, draws[:, 0])
        parts = [
            self._locator(self.pools[index])(draws[chosen == index, 1 : 1 + DRAWS], self.relabeller)
            for index in np.unique(chosen)
        ]
        places = parts[0]
        if len(parts) > 1:
            order = _original_order(chosen)
            places = SampleIndices(*(np.concatenate(column)[order] for column in zip(*parts, strict=True)))
        return Located(chosen, places, draws[:, 1 + DRAWS :].T)

    def gather(self, located: Located, ahead: int = 0) -> Transitions:
        """The steps `ahead` of the located ones under the same goals, or their episodes' last steps."""
        chosen, places, symmetry_draws = located
        parts = [
            self._from_pool(self.pools[index], SampleIndices(*(column[chosen == index] for column in places)), ahead)
            for index in np.unique(chosen)
        ]
        rows = parts[0]
        if len(parts) > 1:
            order = self._tensor(_original_order(chosen))
            rows = Transitions(*(torch.cat(column)[order] for column in zip(*parts, strict=True)))
        rows = self._varied(rows, symmetry_draws[: len(self.symmetry)])
        return self._narrow(rows, self._tensor(symmetry_draws[-1])) if self._narrow else rows

    def refresh(self, pools: np.ndarray, rows: np.ndarray, errors: np.ndarray) -> None:
        """Sets the priorities of located steps from the sizes of their TD errors."""
        for index, pool in enumerate(self.pools):
            if pool.errors:
                pool.errors.refresh(rows[pools == index], errors[pools == index])
                self._locators.pop(pool, None)

    def _varied(self, rows: Transitions, draws: np.ndarray) -> Transitions:
        """Applies the symmetry, with one line of draws for each of its parts."""
        if not len(draws):
            return rows
        coins, parts = np.split(draws, [len(self.symmetry.reflections)])
        mirrored = [self._tensor(np.flatnonzero(coin < 0.5)) for coin in coins]
        signed = self._tensor((2 * parts.T - 1).astype(np.float32))
        for space, names in _BY_SPACE.items():
            # Side by side, a row's columns are gathered and scattered in one piece.
            together = torch.cat([getattr(rows, name) for name in names], 1)
            for mirror, which in zip(self.symmetry.reflections, mirrored, strict=True):
                together.index_copy_(0, which, getattr(mirror, space)(together.index_select(0, which)))
            if self.symmetry.shifts and space != "action":
                vectors = np.stack([getattr(shift, space) for shift in self.symmetry.shifts], dtype=np.float32)
                together.addmm_(signed, self._tensor(np.tile(vectors, len(names))))
            rows = rows._replace(**dict(zip(names, together.tensor_split(len(names), 1), strict=True)))
        return rows

    def _from_pool(self, pool: ReplaySource, places: SampleIndices, ahead: int) -> Transitions:
        episodes, swapped, other_row = pool.episodes(), places.swapped, places.other_row
        row = places.row + np.minimum(ahead, places.steps_left - 1)
        take, is_relabelled = self._resident(pool, episodes).take, self._tensor(places.relabelled[:, None])
        hindsight = take("achieved", np.where(swapped, other_row, places.row + 1 + places.goal_offset))
        goal, next_goal = (
            torch.where(is_relabelled, hindsight, take("goal", np.where(swapped, other_row, at)))
            for at in ((places.row, places.row) if pool.keeps_goals else (row, row + 1))
        )
        if self.relabeller.blended_share:
            blend = self._tensor(places.blend[:, None])
            goal, next_goal = goal.lerp(hindsight, blend), next_goal.lerp(hindsight, blend)
        return Transitions(
            obs=take("obs", row),
            achieved=take("achieved", row),
            goal=goal,
            action=take("action", row),
            next_obs=take("obs", row + 1),
            next_achieved=take("achieved", row + 1),
            next_goal=next_goal,
            first_obs=take("obs", places.first_row),
            first_achieved=take("achieved", places.first_row),
            other_goal=take("achieved", other_row),
            terminated=self._tensor(places.episode_terminated & (places.steps_left <= ahead + 1)),
            goal_offset=self._tensor(np.where(swapped | ~places.relabelled, 0, places.goal_offset)),
            in_future=self._tensor(places.relabelled & ~swapped & (places.goal_offset >= 0)),
            own_goal=take("goal", row),
            info=goal.new_full((len(row), self._info_width), np.nan) if episodes.info is None else take("info", row),
        )

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _resident(self, pool: ReplaySource, episodes: Episodes) -> DeviceCache:
        if pool not in self._residents:
            self._residents[pool] = DeviceCache(episodes, self._device)
        self._residents[pool].catch_up(episodes)
        return self._residents[pool]

    def _locator(self, pool: ReplaySource) -> IndexSampler:
        if pool not in self._locators or self._locators[pool].episodes is not pool.episodes():
            self._locators[pool] = IndexSampler(pool)
        return self._locators[pool]


def _original_order(chosen: np.ndarray) -> np.ndarray:
    """Undoes grouping rows by their pool."""
    return np.argsort(np.argsort(chosen, kind="stable"))


old_names.keep_in(globals())
