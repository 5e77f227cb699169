"""Random streams named by what they are for, never by the rank that draws them."""

import zlib
from typing import Any

import numpy as np


def stream(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """The generator of item `index` (an episode, an update). Different arguments give independent streams."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), index)))


def uniform_rows(seed: int, purpose: str, index: int, rows: range, width: int) -> np.ndarray:
    """These rows of `stream(...).random((any number, width))`, without drawing the ones before."""
    generator: Any = (rng := stream(seed, purpose, index)).bit_generator
    generator.advance(rows.start * int(width))  # a float64 takes one draw of PCG64
    return rng.random((len(rows), width))


def share(total: int, part: int, parts: int) -> range:
    """The consecutive items of `total` that fall to `part`. Shares differ by one at most."""
    return range(total * part // parts, total * (part + 1) // parts)
