"""A square table with cubes looks the same mirrored in either axis, and in the diagonal."""

import numpy as np

from her_modules.symmetry import Affine, Reflection, Symmetry
from rl_modules.envs.entities import POSITION

_MIRRORS = np.array([[[-1, 0], [0, 1]], [[1, 0], [0, -1]], [[0, 1], [1, 0]]], np.float32)


def table_symmetry(obs_rows: int, goal_rows: int, features: int) -> Symmetry:
    def of_rows(mirror: np.ndarray, count: int, width: int) -> Affine:
        row = np.eye(width, dtype=np.float32)
        row[POSITION, POSITION] = mirror
        return Affine(np.kron(np.eye(count, dtype=np.float32), row), np.zeros(count * width, np.float32))

    shapes = ((obs_rows, features), (goal_rows, features), (1, 2))
    return Symmetry(tuple(Reflection(*(of_rows(mirror, *shape) for shape in shapes)) for mirror in _MIRRORS))
