"""Measures how the columns of datasets move. Every rank gets the same figures, from the same sample of steps."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from her_modules.episodes import Episodes

_ROWS = 50_000  # of each dataset
_USUAL = 0.99  # of the moves
_JUMP = 20  # times the top speed
_EXPLAINED = 0.75  # of a column's variance
_ROWS_FOR_EACH_FACTOR = 20  # with fewer, a fit explains anything


def top_speed(datasets: Sequence[Episodes]) -> np.ndarray:
    """[goal] how far a step moves each column of the achieved goal at most, leaving out the rarest of its moves."""
    columns = np.abs(_rows(datasets, "achieved", 1) - _rows(datasets, "achieved")).T
    return np.array([np.quantile(column[column > 0], _USUAL) if column.any() else np.inf for column in columns])


def near_a_jump(episodes: Episodes, rows: np.ndarray, speed: np.ndarray, steps: int) -> np.ndarray:
    """Which of these rows have a step far beyond the top `speed` among their next `steps`."""
    last = np.sort(episodes.starts + episodes.lengths)
    ahead = np.minimum(rows[:, None] + np.arange(steps + 1), last[np.searchsorted(last, rows), None])
    jumps = np.zeros(len(rows), bool)
    for before, after in pairwise(ahead.T):
        jumps |= (np.abs(episodes.achieved[after] - episodes.achieved[before]) > _JUMP * speed).any(1)
    return jumps


def usual_move(datasets: Sequence[Episodes], steps: int) -> np.ndarray:
    """[goal] the root mean square of how far each column of the achieved goal moves in so many steps."""
    moves = _rows(datasets, "achieved", steps) - _rows(datasets, "achieved")
    usual: np.ndarray = np.sqrt(np.square(moves).mean(0))
    return usual


def goal_is_the_observation(datasets: Sequence[Episodes]) -> bool:
    return np.array_equal(_rows(datasets, "obs"), _rows(datasets, "achieved"))


def echoes(datasets: Sequence[Episodes]) -> np.ndarray:
    """Which columns of the observation are velocities that tell little more than the previous action does.

    A policy that sees them learns to go on as it began, and no longer looks where it is going (Wen et al. 2020,
    arXiv 2010.14876). A body with momentum has none, and a position that follows the action is no velocity.
    """
    after, actions = _rows(datasets, "obs", 1), _rows(datasets, "action")
    changes = after - _rows(datasets, "obs")
    if len(after) < _ROWS_FOR_EACH_FACTOR * max(actions.shape[1], changes.shape[1]):
        return np.zeros(after.shape[1], bool)
    after, actions, changes = map(_standardised, (after, actions, changes))
    by_action = (actions @ np.linalg.lstsq(actions, after, rcond=None)[0]).var(0)
    by_one_change = np.square(changes.T @ after / len(after)).max(0)
    is_echo: np.ndarray = np.minimum(by_action, by_one_change) > _EXPLAINED
    return is_echo


def _standardised(rows: np.ndarray) -> np.ndarray:
    standard: np.ndarray = (rows - rows.mean(0)) / np.maximum(rows.std(0), 1e-12)
    return standard


def _rows(datasets: Sequence[Episodes], name: str, ahead: int = 0) -> np.ndarray:
    """The named column `ahead` of the measured steps, or at their episodes' ends."""
    parts = []
    for episodes in datasets:
        # Any fixed stride could keep meeting the same few steps of episodes of one length.
        steps = np.random.default_rng(0).choice(episodes.steps, min(episodes.steps, _ROWS), replace=False)
        ends = np.cumsum(episodes.lengths)
        episode = np.searchsorted(ends, steps, side="right")
        left = ends[episode] - steps
        last = episodes.starts[episode] + episodes.lengths[episode]
        parts.append(getattr(episodes, name)[last - np.maximum(left - ahead, 0)])
    return np.concatenate(parts, dtype=np.float64)
