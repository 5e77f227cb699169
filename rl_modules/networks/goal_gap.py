"""The way from an achieved goal to a desired one: their difference, or for rotations the rotation between them."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mpi_utils.errors import BadInput

_WIDTHS = {"angle": 1, "circle": 2, "quaternion": 4}


class GoalGap:
    """`rotations` are as in --goal-rotations, and `width` is the goal's."""

    def __init__(self, rotations: Sequence[str], width: int) -> None:
        self._spans: list[tuple[int, int]] = []
        for item in rotations:
            kind, _, column = item.partition(":")
            free_from = self._spans[-1][1] if self._spans else 0
            if kind not in _WIDTHS or not column.isdecimal() or not free_from <= int(column) <= width - _WIDTHS[kind]:
                raise BadInput(
                    f"--goal-rotations '{item}' must be angle:N, circle:N or quaternion:N. They go in the order of "
                    f"their first columns N, and must fit a goal of {width} without overlapping."
                )
            self._spans.append((int(column), int(column) + _WIDTHS[kind]))

    def __call__(self, achieved: Tensor, goal: Tensor) -> Tensor:
        gap = goal - achieved
        for start, stop in self._spans:
            turn = _turn(achieved[..., start:stop], goal[..., start:stop])
            gap = torch.cat([gap[..., :start], turn, gap[..., stop:]], -1)
        return gap

    def on_the_way(self, achieved: np.ndarray, goal: np.ndarray, distance: float) -> np.ndarray:
        """The goals [rows, width] that lie at most this far along the way. A rotation's way is an arc, not a line."""
        way, arcs = goal - achieved, [slice(start, stop) for start, stop in self._spans if stop - start > 1]
        for angle in (start for start, stop in self._spans if stop - start == 1):
            way[:, angle] = (way[:, angle] + math.pi) % (2 * math.pi) - math.pi
        for arc in arcs:
            cosine = (achieved[:, arc] * goal[:, arc]).sum(1, keepdims=True)
            across = goal[:, arc] - cosine * achieved[:, arc]
            sine = np.linalg.norm(across, axis=1, keepdims=True)
            way[:, arc] = across * np.arctan2(sine, cosine) / np.maximum(sine, 1e-12)
        way *= distance / np.maximum(np.linalg.norm(way, axis=1, keepdims=True), distance)
        reached: np.ndarray = achieved + way
        for arc in arcs:
            turn = np.linalg.norm(way[:, arc], axis=1, keepdims=True)
            reached[:, arc] = achieved[:, arc] * np.cos(turn) + way[:, arc] * np.sinc(turn / math.pi)
        return reached


def _turn(achieved: Tensor, goal: Tensor) -> Tensor:
    """The goal times the inverse of what is achieved.

    Whether a quaternion's real part comes first or last, or a cosine before its sine, need not be known. The other
    order gives the same relative rotation in other axes.
    """
    if goal.shape[-1] == 1:
        return goal - achieved - 2 * math.pi * ((goal - achieved) / (2 * math.pi)).round()
    real = (goal * achieved).sum(-1, keepdim=True)
    imaginary = achieved[..., :1] * goal[..., 1:] - goal[..., :1] * achieved[..., 1:]
    if goal.shape[-1] == 4:
        a, g = achieved[..., 1:], goal[..., 1:]
        imaginary = imaginary + a.roll(-1, -1) * g.roll(1, -1) - a.roll(1, -1) * g.roll(-1, -1)
    return torch.cat([real, imaginary], -1)
