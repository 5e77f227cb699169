"""The code that stands for a camera image in an observation: local averages of its brightness and its colours.

A colour image gives seven maps: its brightness, and how far each of red, green and blue lies above and below that. So
things of different colours do not mask each other. Each map is averaged in overlapping windows, which shows a small
thing's place to well within a cell. The code has no weights, and so is the same in every run, dataset and policy.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch

CELLS = 5  # along each side
SMALLEST_SIDE = 16
# As the types of leaves in a policy's file, with the factor that brings each to the scale of bytes.
_OF_INTEGERS, _OF_FRACTIONS = "image of integers", "image of fractions"
IMAGE_SCALES = {_OF_INTEGERS: 1.0, _OF_FRACTIONS: 255.0}
_COLOURS, _MAPS = 3, 7


def image_type(shape: Sequence[int], dtype: np.dtype[Any]) -> str | None:
    """None for an array that cannot be an image."""
    if _rows_axis(shape) is None:
        return None
    return _OF_FRACTIONS if dtype.kind in "fb" else _OF_INTEGERS


def code_width(shape: Sequence[int]) -> int:
    axis = _rows_axis(shape) or 0
    planes = math.prod(shape) // (shape[axis] * shape[axis + 1])
    return (planes // _COLOURS * _MAPS if _has_colours(shape) else planes) * CELLS**2


def code_of(images: Any, shape: Sequence[int], kind: str) -> Any:
    """[..., code] for images [..., *shape], both of numpy or both of torch."""
    axis, batch = _rows_axis(shape) or 0, images.shape[: images.ndim - len(shape)]
    (height, width), library = shape[axis : axis + 2], np if isinstance(images, np.ndarray) else torch
    planes = images.reshape(-1, height * width, math.prod(shape[axis + 2 :])).swapaxes(1, 2)
    if _has_colours(shape):
        colours = planes.reshape(-1, _COLOURS, height * width)
        beyond = colours - (brightness := colours.mean(1)[:, None])
        planes = library.concatenate([brightness, beyond.clip(0), (-beyond).clip(0)], 1)
    down, across = (library.asarray(_windows(side), dtype=images.dtype) for side in (height, width))
    cells = down @ planes.reshape(-1, height, width) @ across.T
    return IMAGE_SCALES[kind] * cells.reshape(*batch, code_width(shape))


def _rows_axis(shape: Sequence[int]) -> int | None:
    """The first of the last two neighbouring axes that are long enough. The others are channels, frames or cameras."""
    return max((at for at in range(len(shape) - 1) if min(shape[at : at + 2]) >= SMALLEST_SIDE), default=None)


def _has_colours(shape: Sequence[int]) -> bool:
    """Whether it has three channels, after its rows and columns or else just before them."""
    axis = _rows_axis(shape) or 0
    return list(shape[axis + 2 :] or shape[:axis][-1:]) == [_COLOURS]


@cache
def _windows(side: int) -> np.ndarray:
    """[cells, side] weights that fall from the middle of each cell to the middles of its neighbours."""
    weights = np.maximum(1 - abs((np.arange(side) + 0.5) / side * CELLS - np.arange(CELLS)[:, None] - 0.5), 0)
    return np.asarray(weights / weights.sum(1, keepdims=True))
