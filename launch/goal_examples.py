"""A user's file of goal examples: a .npy array, or text with one point to a line."""

import io
import json
import re
from pathlib import Path

import numpy as np

from mpi_utils.errors import BadInput, one_line
from rl_modules.envs.arena import Arena

MOST_BYTES, MOST_EXAMPLES = 4_000_000, 10_000


def read_goal_examples(name: str, arena: Arena) -> np.ndarray:
    """[examples, goal]"""
    path, width = Path(name).expanduser(), len(arena.low)
    try:
        with path.open("rb") as file:
            raw = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read the goal examples in {path}: {error.strerror}.") from error
    if len(raw) > MOST_BYTES:
        raise BadInput(f"{path} is larger than {MOST_BYTES:,} bytes. A hundred examples are enough.")
    try:
        points = _array(path) if raw.startswith(b"\x93NUMPY") else _text(raw, width)
    except ValueError as error:
        raise BadInput(f"{path}: {one_line(error).partition(': ')[2]}.") from error
    if points.ndim != 2 or points.shape[1] != width or not 1 <= len(points) <= MOST_EXAMPLES:
        raise BadInput(f"{path} must hold 1 to {MOST_EXAMPLES:,} points of {width} numbers, not shape {points.shape}.")
    if not (inside := arena.reached(arena.clip(points), points)).all():  # false for NaN too
        raise BadInput(
            f"{path}: point {inside.argmin() + 1}, {points[inside.argmin()]}, lies outside the task's goals, "
            f"which run from {arena.low} to {arena.high}."
        )
    return points.astype(np.float32)


def _array(path: Path) -> np.ndarray:
    mapped = np.load(path, mmap_mode="r", allow_pickle=False)  # mapped, so that a false shape allocates nothing
    if mapped.dtype.kind not in "fiu":
        raise ValueError(f"it holds {mapped.dtype}, not numbers")
    return np.atleast_2d(np.array(mapped, float))


def _text(raw: bytes, width: int) -> np.ndarray:
    """Commas, semicolons or blanks part the numbers. A header line, brackets and # comments are passed over."""
    rows: list[list[float]] = []
    has_header = False
    for number, line in enumerate(io.StringIO(raw.decode(json.detect_encoding(raw), "replace"), newline=None), 1):
        if not (cells := re.findall(r"""[^\s,;"'\[\]]+""", line.partition("#")[0])):
            continue
        if not (rows or has_header) and not any(map(_is_number, cells)):
            has_header = True
        elif len(cells) == width and all(map(_is_number, cells)):
            rows.append([float(cell) for cell in cells])
        else:
            raise ValueError(f"line {number} is not {width} numbers")
    return np.array(rows).reshape(-1, width)


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True
