"""Moves episodes between ranks: their rows as one array, and only to the ranks that read them.

So a rank that only collects takes part in four collectives in a cycle, however many updates the learners make.
"""

from collections.abc import Callable, Sequence

import numpy as np

from her_modules.episodes import Episodes
from mpi_utils.group import Group
from mpi_utils.streams import share


def ranks_where(world: Group, condition: bool) -> list[int]:
    return [rank for rank, holds in enumerate(world.gather_all(condition)) if holds]


def gathered(
    world: Group,
    own: Episodes,
    players: Sequence[int],
    lengths: np.ndarray,
    terminated: np.ndarray,
    receivers: Sequence[int],
) -> Episodes:
    """The episodes that `players` shared out, whose index every rank knows. Only on `receivers` do they have rows."""
    counts = [0] * world.size
    for place, rank in enumerate(players):
        counts[rank] = int((lengths[share(len(lengths), place, len(players))] + 1).sum())
    rows = own.rows()
    columns = [getattr(own, name)[rows] for name in own.columns]
    edges = np.cumsum([column.shape[1] for column in columns])[:-1]
    parts = np.hsplit(world.gather_rows(np.hstack(columns), counts, receivers), edges)
    whole = {name: np.ascontiguousarray(part) for name, part in zip(own.columns, parts, strict=True)}
    return Episodes.packed(whole, lengths, terminated)


def from_root(world: Group, read: Callable[[], Episodes], receivers: Sequence[int]) -> Episodes:
    """The same for episodes that the root alone can `read`."""
    own: list[Episodes] = []

    def outline() -> tuple[Episodes, np.ndarray, np.ndarray]:
        own.append(episodes := read())
        return Episodes.join([episodes.select(slice(0))]), episodes.lengths, episodes.terminated

    empty, lengths, terminated = world.on_root(outline)
    return gathered(world, own[0] if own else empty, [0], lengths, terminated, receivers)
