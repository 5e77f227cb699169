"""How a task's own observation maps to three flat float vectors, and back. It needs no simulator."""

import math
import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any, cast

import numpy as np

from mpi_utils.errors import BadInput
from rl_modules.envs.images import IMAGE_SCALES, code_of, code_width

# One array of the task's observation: the keys that lead to it, its shape, and its dtype's name or its type of image.
Leaf = tuple[list[str | int], list[int], str]
# The leaves that are laid end to end in each of `observation`, `achieved_goal` and `desired_goal`.
FlatLayout = dict[str, list[Leaf]]
# As a leaf's last key: the array is a stack of frames, each of the leaf's shape, and only the newest is read.
NEWEST = -1


def flattened(layout: FlatLayout, observation: Any) -> dict[str, np.ndarray]:
    """Any leading axes, those of a batch, are kept."""
    return {key: np.concatenate([_row(observation, leaf) for leaf in leaves], -1) for key, leaves in layout.items()}


def width_of(leaf: Leaf) -> int:
    """The columns that stand for it."""
    _, shape, kind = leaf
    return code_width(shape) if kind in IMAGE_SCALES else math.prod(shape)


def columns_of(values: Any, leaf: Leaf) -> Any:
    """[..., columns] for its values [..., *shape], of numpy or torch."""
    _, shape, kind = leaf
    if kind in IMAGE_SCALES:
        return code_of(values, shape, kind)
    return values.reshape(*values.shape[: values.ndim - len(shape)], math.prod(shape))


def has_images(leaves: Sequence[Leaf]) -> bool:
    return any(kind in IMAGE_SCALES for _, _, kind in leaves)


def as_declared(leaves: Sequence[Leaf], flat: np.ndarray) -> Any:
    """A goal, or a batch of them, in the shapes and types that the task declares."""
    edges, tree = np.cumsum([math.prod(shape) for _, shape, _ in leaves]), cast(dict[Any, Any], {})
    for (path, shape, dtype), values in zip(leaves, np.split(flat, edges[:-1], -1), strict=True):
        rounded = values if np.dtype(dtype).kind == "f" else np.rint(values)
        branch, path = tree, _keys(path)
        for key in path[:-1]:
            branch = branch.setdefault(key, {})
        branch[path[-1]] = rounded.astype(dtype).reshape((*flat.shape[:-1], *shape))[()]
    return next(iter(tree.values()))


def _keys(path: list[str | int]) -> list[str | int]:
    return path[:-1] if path[-1] == NEWEST else path


def _row(observation: Any, leaf: Leaf) -> np.ndarray:
    path, shape, _ = leaf
    name = "".join(f"[{key!r}]" for key in _keys(path))
    try:
        values = np.asarray(reduce(operator.getitem, _keys(path), observation), np.float64)
    except (KeyError, IndexError, TypeError) as error:
        raise BadInput(f"the observation has no {name}, which its task declares.") from error
    if list(values.shape[values.ndim - len(shape) :]) != list(shape):
        raise BadInput(f"the observation's {name} has shape {values.shape}, but its task declares {tuple(shape)}.")
    if path[-1] == NEWEST and values.ndim > len(shape):
        values = np.moveaxis(values, -1 - len(shape), 0)[NEWEST]
    return np.asarray(columns_of(values, leaf))
