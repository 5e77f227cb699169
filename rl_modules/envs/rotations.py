"""Finds the columns of a task's goals that hold rotations."""

import numpy as np

from rl_modules.envs.task import Task


def unit_spans(goals: np.ndarray) -> list[slice]:
    """Neighbouring columns whose squares add up to 1 in every row: a quaternion, or a cosine beside its sine."""

    def is_unit(columns: np.ndarray, width: int) -> bool:
        is_whole = np.allclose(columns, columns.round())  # as one-hot columns are
        return columns.shape[1] == width and not is_whole and np.allclose((columns**2).sum(1), 1, atol=2e-3)

    found, column = [], 0
    while column < goals.shape[1]:
        width = next((width for width in (4, 2) if is_unit(goals[:, column : column + width], width)), 1)
        if width > 1:
            found.append(slice(column, column + width))
        column += width
    return found


def rotations_of(task: Task, seen: np.ndarray, goals: np.ndarray) -> tuple[str, ...]:
    """The value of --goal-rotations: the unit spans of `seen`, and the columns where a full turn changes no reward."""

    def reward_after(turn: float, column: int) -> np.ndarray:
        return task.reward(goals + np.float32(turn) * (np.arange(goals.shape[1]) == column).astype(np.float32), goals)

    def is_angle(column: int) -> bool:
        same, half, full = (reward_after(turn, column) for turn in (0, np.pi, 2 * np.pi))
        return np.allclose(same, full, atol=2e-3) and bool((half < same - 1e-2).all())

    def kind_of(span: slice) -> str:
        if span.stop - span.start == 2:
            return "circle"
        if task.contract.info.required:  # its reward cannot be asked; heeding the sign at worst takes the long way
            return "quaternion"
        negated = goals.copy()
        negated[:, span] *= -1
        is_unsigned = np.allclose(task.reward(negated, goals), task.reward(goals, goals), atol=2e-3)
        return "unsigned-quaternion" if is_unsigned else "quaternion"

    kinds, may_be_angle = {}, abs(seen).max(0) < 50
    for span in unit_spans(seen):
        kinds[span.start] = kind_of(span)
        may_be_angle[span] = False
    if not task.contract.info.required and not task.flat_layout:
        kinds |= {column: "angle" for column in np.flatnonzero(may_be_angle).tolist() if is_angle(column)}
    return tuple(f"{kind}:{column}" for column, kind in sorted(kinds.items()))
