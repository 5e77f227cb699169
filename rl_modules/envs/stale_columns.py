"""Finds the columns of an observation that follow its goal, and so would be wrong under a hindsight goal."""

from collections.abc import Collection

import numpy as np

_TOLERANCE = 1e-4  # relative, for observations in float32


def stale_columns(flat: np.ndarray, achieved: np.ndarray, goal: np.ndarray, own: Collection[int]) -> set[int]:
    """From the first observations [episodes, columns] of some episodes. Columns among `own` are never stale.

    A column is stale if, up to a factor, it is one of the goal's, the difference of that from another column or from
    the achieved goal, or the distance to the goal. Other functions of the goal are not found. They stay a true part of
    the state, which only makes learning slower.
    """
    stale: set[int] = set()
    if not (axes := np.flatnonzero(np.ptp(goal, axis=0))).size:  # one fixed goal leaves nothing to confuse
        return stale
    for axis in axes:
        aim = goal[:, axis]
        stale |= {*_multiples(flat, aim), *_multiples(flat, aim - achieved[:, axis])}
        for other in sorted(set(range(flat.shape[1])) - stale):
            # A place and its difference from the goal each give the other. The difference is more like the goal.
            for column in _multiples(flat, aim - flat[:, other]):
                if other in own or _likeness(flat[:, column], aim) > _likeness(flat[:, other], aim):
                    stale.add(column)
    return (stale | set(_multiples(flat, np.linalg.norm(goal - achieved, axis=1)))) - set(own)


def _multiples(flat: np.ndarray, values: np.ndarray) -> list[int]:
    """The columns that are these values times a factor. None are, if the values hardly vary."""
    if values.std() <= 10 * _TOLERANCE * abs(values).max():
        return []
    left = flat - np.outer(values, values @ flat / (values @ values))
    return np.flatnonzero(abs(left).max(0) < _TOLERANCE * np.ptp(flat, axis=0)).tolist()


def _likeness(one: np.ndarray, other: np.ndarray) -> float:
    return float(abs(np.corrcoef(one, other)[0, 1])) if np.ptp(one) else 0.0
