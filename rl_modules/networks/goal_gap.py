"""The way from an achieved goal to a desired one: their difference, or for rotations the rotation between them."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from mpi_utils.errors import BadInput

_WIDTHS = {"angle": 1, "circle": 2, "quaternion": 4, "unsigned-quaternion": 4}
_TINY = 1e-12


class GoalGap:
    """`rotations` are as in --goal-rotations, and `width` is the goal's."""

    def __init__(self, rotations: Sequence[str], width: int) -> None:
        self._spans: list[slice] = []
        self._unsigned: list[slice] = []
        for item in rotations:
            kind, _, column = item.partition(":")
            free_from = self._spans[-1].stop if self._spans else 0
            if kind not in _WIDTHS or not column.isdecimal() or not free_from <= int(column) <= width - _WIDTHS[kind]:
                raise BadInput(
                    f"--goal-rotations '{item}' must be angle:N, circle:N, quaternion:N or unsigned-quaternion:N. They "
                    f"go in the order of their first columns N, and must fit a goal of {width} without overlapping."
                )
            self._spans.append(span := slice(int(column), int(column) + _WIDTHS[kind]))
            if kind == "unsigned-quaternion":
                self._unsigned.append(span)

    def __call__(self, achieved: Tensor, goal: Tensor) -> Tensor:
        gap = goal - achieved
        for span in self._spans:
            gap = _replaced(gap, span, _turn(achieved[..., span], goal[..., span]))
        return gap

    def on_the_way(self, achieved: Tensor, goal: Tensor, distance: float) -> Tensor:
        """The goals [..., width] that lie at most this far along the way. A rotation's way is an arc, not a line."""
        way = goal - achieved
        for span in self._spans:
            way = _replaced(way, span, _arc(achieved[..., span], goal[..., span], span in self._unsigned))
        way = way * (way.new_tensor(distance) / _length(way).clamp(min=distance))
        reached = achieved + way
        for span in (span for span in self._spans if span.stop - span.start > 1):
            turn = _length(way[..., span]).clamp(min=_TINY)
            reached = _replaced(reached, span, achieved[..., span] * turn.cos() + way[..., span] * (turn.sin() / turn))
        return reached


def _replaced(goal: Tensor, span: slice, columns: Tensor) -> Tensor:
    return torch.cat([goal[..., : span.start], columns, goal[..., span.stop :]], -1)


def _length(vector: Tensor) -> Tensor:
    # torch's root in float32 is often not the nearest number.
    return (vector * vector).sum(-1, keepdim=True).double().sqrt().to(vector.dtype)


def _arc(achieved: Tensor, goal: Tensor, is_unsigned: bool) -> Tensor:
    """A vector that sets off from what is achieved along the arc to the goal, and is as long as that arc."""
    if goal.shape[-1] == 1:
        return _turn(achieved, goal)
    cosine = (achieved * goal).sum(-1, keepdim=True)
    if is_unsigned:  # the goal's negative is as good, and may be nearer
        goal, cosine = torch.where(cosine < 0, -goal, goal), cosine.abs()
    across = goal - cosine * achieved
    sine = _length(across).clamp(min=_TINY)
    return across * (torch.atan2(sine, cosine) / sine)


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
