"""The reflections that the Fetch object tasks declare. They are approximate: the arm is not mirrored, only the hand."""

import numpy as np

from her_modules.symmetry import Affine, Reflection

_X, _Y = 0, 1
# Where each 3-vector begins in the observation.
_POINTS = (0, 3)
_DIRECTIONS = (6, 14, 20)
_ROTATIONS = (11, 17)
_FINGER_PAIRS = (9, 23)


def _affine(matrix: np.ndarray, offset: np.ndarray) -> Affine:
    return Affine(matrix.astype(np.float32), offset.astype(np.float32))


def _reflection(axis: int, plane: float) -> Reflection:
    mirror, shift = np.eye(3), np.zeros(3)
    mirror[axis, axis], shift[axis] = -1, 2 * plane
    matrix, offset = np.eye(25), np.zeros(25)
    for at in _POINTS + _DIRECTIONS:
        matrix[at : at + 3, at : at + 3] = mirror
    for at in _POINTS:
        offset[at : at + 3] = shift
    for at in _ROTATIONS:  # a mirror reverses the sense of a rotation
        matrix[at : at + 3, at : at + 3] = -mirror
    if axis == _Y:  # the fingers open along y, so they change places
        for at in _FINGER_PAIRS:
            matrix[at : at + 2, at : at + 2] = [[0, 1], [1, 0]]
    action = np.eye(4)
    action[:3, :3] = mirror
    return Reflection(_affine(matrix, offset), _affine(mirror, shift), _affine(action, np.zeros(4)))


# The planes pass through the gripper's start, around which objects and goals are drawn.
_LEFT_RIGHT = _reflection(_Y, 0.749)
REFLECTIONS = {
    "FetchPush-v4": (_reflection(_X, 1.363), _LEFT_RIGHT),
    "FetchPickAndPlace-v4": (_reflection(_X, 1.342), _LEFT_RIGHT),
    "FetchSlide-v4": (_LEFT_RIGHT,),  # goals lie ahead of the arm only
}
