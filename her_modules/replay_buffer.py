"""The replay buffer."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from her_modules.episodes import COLUMNS, OUTCOME, Episodes, Sizes

_INDEX = ("starts", "lengths", "terminated", "dropped")


class ReplayBuffer:
    """A ring of whole episodes, from which `episodes` gives the ones it holds, oldest first.

    It holds the latest `capacity` steps of full-length episodes, and somewhat fewer of short ones. An episode never
    straddles the end of the ring and is dropped whole, so a goal taken from an episode's rows can come from no other.
    """

    def __init__(self, sizes: Sizes, capacity: int, horizon: int, info_width: int = 0, outcomes: bool = False) -> None:
        self._rows = capacity + capacity // horizon
        self._columns = {name: np.zeros((self._rows, sizes.of(name)), np.float32) for name in COLUMNS}
        if info_width:
            self._columns["info"] = np.full((self._rows, info_width), np.nan, np.float32)
        if outcomes:
            self._columns["outcome"] = np.zeros((self._rows, len(OUTCOME)), np.float32)
        self._next_row = 0
        self.episodes = Episodes.packed(self._columns, np.zeros(0), np.zeros(0))  # oldest first

    def add(self, new: Episodes) -> None:
        if new.lengths.max(initial=0) + 1 > self._rows:
            raise ValueError(f"an episode of {new.lengths.max()} steps does not fit a store of {self._rows} rows")
        placed = np.zeros(len(new), np.int64)
        for episode, length in enumerate(new.lengths.tolist()):
            start = placed[episode] = self._next_row if self._next_row + length + 1 <= self._rows else 0
            self._next_row = start + length + 1
            for name, column in self._columns.items():
                column[start : self._next_row] = getattr(new, name)[new.span(episode)]
        held = self.episodes
        starts, first = np.append(held.starts, placed), 0
        # What stays is the present lap of the ring, and the part of the lap before that it has not reached.
        laps = [0, *(np.flatnonzero(np.diff(starts) <= 0) + 1)]
        if len(laps) > 1:
            first = int(laps[-2] + np.searchsorted(starts[laps[-2] : laps[-1]], self._next_row))
        lengths, terminated = np.append(held.lengths, new.lengths), np.append(held.terminated, new.terminated)
        self.episodes = replace(
            held,
            starts=starts[first:],
            lengths=lengths[first:],
            terminated=terminated[first:],
            dropped=held.dropped + first,
        )

    def keep_only(self, which: np.ndarray) -> None:
        """Drops all other episodes. The kept ones are added anew, so whatever copies new episodes follows."""
        kept = Episodes.join([self.episodes.select(np.sort(which))])
        self.episodes, self._next_row = replace(self.episodes.select(slice(0)), dropped=self.added), 0
        self.add(kept)

    @property
    def added(self) -> int:
        return self.episodes.dropped + len(self.episodes)

    def index(self) -> dict[str, np.ndarray]:
        """Where the episodes lie. It decides which go next, so an exact resume needs it."""
        return {name: np.asarray(getattr(self.episodes, name)) for name in _INDEX}

    def restore(self, index: dict[str, np.ndarray], parts: Iterable[tuple[int, Episodes]]) -> None:
        """`parts` are runs of episodes, each with its first one's number. They may include dropped ones."""
        starts, lengths, terminated, dropped = (index[name] for name in _INDEX)
        held = self.episodes = Episodes(
            **self._columns, starts=starts, lengths=lengths, terminated=terminated, dropped=int(dropped)
        )
        self._next_row = held.span(-1).stop if len(held) else 0
        for first, part in parts:
            source = part.select(slice(max(held.dropped - first, 0), None))
            rows = held.since(first).select(slice(len(source))).rows()
            for name, column in self._columns.items():  # an earlier release stored no outcomes
                column[rows] = getattr(source, name)[source.rows()] if name in part.columns else np.nan
