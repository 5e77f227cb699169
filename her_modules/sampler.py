"""Turns uniform draws into relabelled transitions.

Row i of the result depends on row i of the draws alone. That is what lets each learner take a slice of one global
batch, and a cycle's batches be sampled in one go. The host works out row numbers; the rows themselves are gathered
and mirrored on the learner's device.
"""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from her_modules.device_cache import DeviceCache, cache_of
from her_modules.episodes import OUTCOME, SUCCEEDED
from her_modules.goals import GoalRows, Goals, locate_goals
from her_modules.indices import DRAWS, IndexSampler, ReplaySource, SampleIndices, pick, source_edges
from her_modules.relabel import Relabeller
from her_modules.symmetry import Symmetry
from her_modules.transitions import ALL_FIELDS, Transitions, Ungathered

_BY_SPACE = {
    "obs": ("obs", "next_obs", "first_obs"),
    "goal": ("achieved", "goal", "next_achieved", "next_goal", "first_achieved", "other_goal", "own_goal"),
    "action": ("action",),
}

# Keeps a part of each sampled goal, given one uniform draw per row.
Narrow = Callable[[Transitions, Tensor], Transitions]
Mirror = Callable[[Tensor], Tensor]


class Located(NamedTuple):
    """Row numbers for a batch, in the order of its draws."""

    source: np.ndarray
    indices: SampleIndices
    symmetry_draws: np.ndarray  # and last, that of any narrowing


class Sampler:
    """Samples from replay sources by their shares, relabels the rows, and applies the task's symmetries."""

    _fields = ALL_FIELDS

    def __init__(
        self,
        sources: Sequence[ReplaySource],
        relabeller: Relabeller,
        symmetry: Symmetry | None = None,
        device: torch.device | str = "cpu",
        info_width: int = 0,
        narrow: Narrow | None = None,
    ) -> None:
        self.sources, self.relabeller, self.symmetry = sources, relabeller, symmetry or Symmetry()
        self.is_prioritised = any(source.errors for source in sources)
        self._device, self._info_width, self._narrow = torch.device(device), info_width, narrow
        self._index_samplers: dict[ReplaySource, IndexSampler] = {}
        self._caches: dict[ReplaySource, DeviceCache] = {}
        self._prepared: dict[tuple[str, int, torch.device], tuple[Symmetry, list[Mirror]]] = {}

    @property
    def draws_per_row(self) -> int:
        return 1 + DRAWS + len(self.symmetry) + bool(self._narrow)

    def gathering(self, fields: Iterable[str]) -> "Sampler":
        """The same sampler, which leaves out all other fields. A narrowing of goals may read any."""
        sampler = copy.copy(self)
        sampler._fields = ALL_FIELDS if self._narrow else frozenset(fields) | {"terminated"}
        return sampler

    def on_the_cpu(self) -> "Sampler":
        """The same sampler, which gathers from the host's rows. A narrowing of goals stays on this one's device."""
        sampler, device = copy.copy(self), self._device
        sampler._device, sampler._caches = torch.device("cpu"), {}
        if narrow := self._narrow:
            sampler._narrow = lambda rows, draws: narrow(rows.to(device), draws.to(device)).to("cpu")
        return sampler

    def sample(self, draws: np.ndarray) -> Transitions:
        """`draws` is [rows, draws_per_row], uniform on [0, 1)."""
        return self.gather(self.locate(draws))

    def locate(self, draws: np.ndarray) -> Located:
        """The row numbers that these draws choose."""
        chosen = pick(source_edges(self.sources), draws[:, 0])
        parts = [
            self._index_sampler(self.sources[index])(draws[chosen == index, 1 : 1 + DRAWS], self.relabeller)
            for index in np.unique(chosen)
        ]
        indices = parts[0]
        if len(parts) > 1:
            order = _original_order(chosen)
            indices = SampleIndices(*(np.concatenate(column)[order] for column in zip(*parts, strict=True)))
        return Located(chosen, indices, draws[:, 1 + DRAWS :].T)

    def gather(self, located: Located, ahead: int = 0) -> Transitions:
        """The steps `ahead` of the located ones under the same goals, or their episodes' last steps."""
        chosen, indices, symmetry_draws = located
        parts = [
            self._from_source(
                self.sources[index], SampleIndices(*(column[chosen == index] for column in indices)), ahead
            )
            for index in np.unique(chosen)
        ]
        columns = parts[0]
        if len(parts) > 1:
            order = self._tensor(_original_order(chosen))
            columns = {name: torch.cat([part[name] for part in parts])[order] for name in columns}
        columns |= self._varied(columns, symmetry_draws)
        rows = Transitions(*(columns.get(name, cast(Tensor, Ungathered(name))) for name in Transitions._fields))
        return self._narrow(rows, self._tensor(symmetry_draws[-1])) if self._narrow else rows

    def goals(self, located: Located, wanted: Mapping[str, Goals], draws: np.ndarray) -> dict[str, GoalRows]:
        """The further goals of the located transitions. `draws` is [rows, DRAWS_PER_GOAL * len(wanted)]."""
        found = {}
        for name, at in locate_goals(wanted, self.sources, located.source, located.indices, draws).items():
            order = self._tensor(_original_order(at.source))
            columns = {}
            for column in ("achieved", "obs")[: 1 + wanted[name].with_obs]:
                parts = [
                    self._cache(self.sources[index]).take(column, at.row[at.source == index])
                    for index in np.unique(at.source)
                ]
                columns[column] = torch.cat(parts)[order]
            columns |= self._varied(columns, located.symmetry_draws)
            found[name] = GoalRows(columns["achieved"], columns.get("obs"), self._tensor(at.steps))
        return found

    def refresh(self, sources: np.ndarray, rows: np.ndarray, errors: np.ndarray) -> None:
        """Sets the priorities of located steps from the sizes of their TD errors."""
        for index, source in enumerate(self.sources):
            if source.errors:
                source.errors.refresh(rows[sources == index], errors[sources == index])
                self._index_samplers.pop(source, None)

    def _varied(self, columns: dict[str, Tensor], draws: np.ndarray) -> dict[str, Tensor]:
        """The columns that the symmetry changes. `draws` has one line for each of its parts."""
        if not len(self.symmetry):
            return {}
        coins, parts = np.split(draws[: len(self.symmetry)], [len(self.symmetry.reflections)])
        mirrored = [self._tensor(np.flatnonzero(coin < 0.5)) for coin in coins]
        signed = self._tensor((2 * parts - 1).astype(np.float32))
        varied: dict[str, Tensor] = {}
        for space, possible in _BY_SPACE.items():
            if not (names := [name for name in possible if name in columns]):
                continue
            # Side by side, a row's columns are gathered and scattered in one piece.
            together = torch.cat([columns[name] for name in names], 1)
            for mirror, which in zip(self._mirrors(space, together), mirrored, strict=True):
                together.index_copy_(0, which, mirror(together.index_select(0, which)))
            if self.symmetry.shifts and space != "action":
                vectors = np.stack([getattr(shift, space) for shift in self.symmetry.shifts], dtype=np.float32)
                # Not a matrix product, which keeps three digits where the host allows TF32.
                for part, vector in zip(signed, self._tensor(np.tile(vectors, len(names))), strict=True):
                    together += part[:, None] * vector
            varied |= dict(zip(names, together.tensor_split(len(names), 1), strict=True))
        return varied

    def _mirrors(self, space: str, rows: Tensor) -> list[Mirror]:
        """The reflections of such rows, prepared again whenever the sampler is given another symmetry."""
        key = (space, rows.shape[1], rows.device)
        if key not in self._prepared or self._prepared[key][0] is not self.symmetry:
            mirrors = [getattr(each, space).prepared_for(rows) for each in self.symmetry.reflections]
            self._prepared[key] = self.symmetry, mirrors
        return self._prepared[key][1]

    def _from_source(self, source: ReplaySource, indices: SampleIndices, ahead: int) -> dict[str, Tensor]:
        swapped, other_row, take = indices.swapped, indices.other_row, self._cache(source).take
        row = indices.row + np.minimum(ahead, indices.steps_left - 1)
        last = indices.row + indices.steps_left - 1
        hindsight = take("achieved", np.where(swapped, other_row, indices.row + 1 + indices.goal_offset))
        is_relabelled = self._tensor(indices.relabelled[:, None])

        def goal(at: np.ndarray) -> Tensor:
            own = take("goal", np.where(swapped, other_row, indices.row if source.keeps_goals else at))
            chosen = torch.where(is_relabelled, hindsight, own)
            return (
                chosen.lerp(hindsight, self._tensor(indices.blend[:, None]))
                if self.relabeller.blended_share
                else chosen
            )

        def optional(name: str, width: int, row: np.ndarray = row) -> Tensor:
            return (
                take(name, row) if name in source.episodes().columns else hindsight.new_full((len(row), width), np.nan)
            )

        gatherers: dict[str, Callable[[], Tensor]] = {
            "obs": lambda: take("obs", row),
            "achieved": lambda: take("achieved", row),
            "goal": lambda: goal(row),
            "action": lambda: take("action", row),
            "next_obs": lambda: take("obs", row + 1),
            "next_achieved": lambda: take("achieved", row + 1),
            "next_goal": lambda: goal(row + 1),
            "first_obs": lambda: take("obs", indices.first_row),
            "first_achieved": lambda: take("achieved", indices.first_row),
            "other_goal": lambda: take("achieved", other_row),
            "terminated": lambda: self._tensor(indices.episode_terminated & (indices.steps_left <= ahead + 1)),
            "goal_offset": lambda: self._tensor(np.where(swapped | ~indices.relabelled, 0, indices.goal_offset)),
            "in_future": lambda: self._tensor(indices.relabelled & ~swapped & (indices.goal_offset >= 0)),
            "own_goal": lambda: take("goal", row),
            "info": lambda: optional("info", self._info_width),
            "outcome": lambda: optional("outcome", len(OUTCOME)),
            "demonstrated": lambda: optional("demonstrated", 1)[:, 0] == 1,
            "ended_in_success": lambda: optional("outcome", len(OUTCOME), last)[:, SUCCEEDED] == 1,
        }
        return {name: gather() for name, gather in gatherers.items() if name in self._fields}

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _cache(self, source: ReplaySource) -> DeviceCache:
        episodes = source.episodes()
        if source not in self._caches:
            self._caches[source] = cache_of(source.episodes, self._device)
        self._caches[source].catch_up(episodes)
        return self._caches[source]

    def _index_sampler(self, source: ReplaySource) -> IndexSampler:
        if source not in self._index_samplers or self._index_samplers[source].episodes is not source.episodes():
            self._index_samplers[source] = IndexSampler(source)
        return self._index_samplers[source]


def _original_order(chosen: np.ndarray) -> np.ndarray:
    """Undoes grouping rows by their source."""
    return np.argsort(np.argsort(chosen, kind="stable"))
