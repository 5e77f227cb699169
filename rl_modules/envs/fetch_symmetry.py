"""The reflections that the Fetch object tasks declare. They are approximate: the arm is not mirrored, only the hand."""

import numpy as np

from her_modules.symmetry import Affine, Reflection

# The gripper's start, around which objects and goals are drawn.
_CENTRE = np.array([1.35, 0.749, 0.0])
# Where each 3-vector begins in the observation.
_POINTS = (0, 3)
_DIRECTIONS = (6, 14, 20)
_ROTATIONS = (11, 17)
_FINGER_PAIRS = (9, 23)


def _affine(matrix: np.ndarray, offset: np.ndarray) -> Affine:
    return Affine(matrix.astype(np.float32), offset.astype(np.float32))


def _reflection(mirror: np.ndarray) -> Reflection:
    shift = _CENTRE - _CENTRE @ mirror
    matrix, offset = np.eye(25), np.zeros(25)
    for at in _POINTS + _DIRECTIONS:
        matrix[at : at + 3, at : at + 3] = mirror
    for at in _POINTS:
        offset[at : at + 3] = shift
    for at in _ROTATIONS:  # a mirror reverses the sense of a rotation
        matrix[at : at + 3, at : at + 3] = -mirror
    if mirror[1, 1] < 0:  # the fingers open along y, so they change places
        for at in _FINGER_PAIRS:
            matrix[at : at + 2, at : at + 2] = [[0, 1], [1, 0]]
    action = np.eye(4)
    action[:3, :3] = mirror
    return Reflection(_affine(matrix, offset), _affine(mirror, shift), _affine(action, np.zeros(4)))


_FRONT_BACK = _reflection(np.diag([-1.0, 1.0, 1.0]))
_LEFT_RIGHT = _reflection(np.diag([1.0, -1.0, 1.0]))

REFLECTIONS = {
    "FetchPush-v4": (_FRONT_BACK, _LEFT_RIGHT),
    "FetchPickAndPlace-v4": (_FRONT_BACK, _LEFT_RIGHT),
    "FetchSlide-v4": (_LEFT_RIGHT,),  # goals lie ahead of the arm only
}
