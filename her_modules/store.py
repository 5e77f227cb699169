"""The replay store: a ring of whole episodes."""

import numpy as np

from her_modules.episodes import COLUMNS, Episodes, Sizes


class Store:
    """Holds the latest `capacity` steps of full-length episodes, and somewhat fewer of short ones.

    An episode never straddles the end of the ring and is dropped whole, so a goal taken from an episode's rows can
    come from no other.
    """

    def __init__(self, sizes: Sizes, capacity: int, horizon: int) -> None:
        self._rows = capacity + capacity // horizon
        self._columns = {name: np.zeros((self._rows, sizes.of(name)), np.float32) for name in COLUMNS}
        self._next_row = 0
        self.episodes = Episodes.packed(self._columns, np.zeros(0), np.zeros(0))  # oldest first

    def add(self, new: Episodes) -> None:
        starts, lengths, terminated = self.episodes.starts, self.episodes.lengths, self.episodes.terminated
        for episode, length in enumerate(new.lengths):
            if length + 1 > self._rows:
                raise ValueError(f"an episode of {length} steps does not fit a store of {self._rows} rows")
            start = self._next_row if self._next_row + length + 1 <= self._rows else 0
            self._next_row = start + length + 1
            for name, column in self._columns.items():
                column[start : self._next_row] = getattr(new, name)[new.span(episode)]
            overwritten = np.flatnonzero((starts < self._next_row) & (starts + lengths >= start))
            # Older episodes go with the overwritten ones, so that what stays is always the latest.
            kept = slice(overwritten[-1] + 1 if len(overwritten) else 0, None)
            starts, lengths = np.append(starts[kept], start), np.append(lengths[kept], length)
            terminated = np.append(terminated[kept], new.terminated[episode])
        self.episodes = Episodes(**self._columns, starts=starts, lengths=lengths, terminated=terminated)
