"""What a run's stored episodes show of its task. `diagnosis.py` draws the conclusions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from her_modules.episodes import GOAL_REWARD, SUCCEEDED, Episodes
from her_modules.movement import has_moved, travels

_MOST_VALUES = 2_000_000  # that one measure reads of a replay buffer or a dataset
_FITTED_STEPS, _FITTED_COLUMNS = 4000, 100
_DELAYS = (0, 1, 2, 4, 8)  # after which an action may first show, in steps
_BEYOND_CHANCE = 4.0  # the F statistic. With ten or more terms, noise reaches it in fewer than 1 column of 50,000


class Disagreement(NamedTuple):
    """Counts of steps, by the reward under their own goals and by the task's own word on success."""

    paid: int
    paid_failures: int
    successes: int
    unpaid_successes: int


def spread(episodes: Episodes) -> Episodes:
    """Evenly spaced ones, few enough to be measured quickly."""
    return episodes.select(slice(None, None, 1 + episodes.steps * episodes.sizes.goal // _MOST_VALUES))


def actions_matter(episodes: Episodes, are_discrete: bool = False) -> bool:
    """Whether recent actions explain any column's next value beyond what the present state does.

    It reads the oldest episodes, whose actions are the most random. With too few steps to tell, it answers True.
    """
    episodes = episodes.select(slice(int(np.searchsorted(episodes.lengths.cumsum(), _FITTED_STEPS)) + 1))
    rows = episodes.step_rows()
    age = (rows - np.repeat(episodes.starts, episodes.lengths))[:, None]
    taken = [episodes.action[np.maximum(rows - delay, 0)] for delay in _DELAYS]
    taken = [each == each.max(1, keepdims=True) for each in taken] if are_discrete else taken
    actions = np.hstack([each * (age >= delay) for each, delay in zip(taken, _DELAYS, strict=True)])
    before, after = (np.hstack([episodes.achieved[at], episodes.obs[at]]) for at in (rows, rows + 1))
    state = np.hstack([episodes.goal[rows], before])[:, :_FITTED_COLUMNS]
    if len(rows) < 10 * (state.shape[1] + actions.shape[1]):
        return True
    change = after.astype(np.float64) - before
    change = np.hstack([change, abs(change)])  # a switch changes either way, and so by nothing on average
    without, with_actions = _unexplained(change, state), _unexplained(change, np.hstack([state, actions]))
    rounding = len(rows) * np.tile(np.spacing(abs(after).max(0)), 2).astype(np.float64) ** 2
    by_chance = (with_actions + rounding) * actions.shape[1] / len(rows)
    return bool((without - with_actions > _BEYOND_CHANCE * by_chance).any())


def _unexplained(targets: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Each target's sum of squares after a linear fit."""
    inputs, targets = (each - each.mean(0, np.float64) for each in (inputs, targets))
    inputs /= np.where(inputs.any(0), inputs.std(0), 1)
    squares: np.ndarray = np.square(targets - inputs @ np.linalg.lstsq(inputs, targets)[0]).sum(0)
    return squares


def moving_episodes(parts: Sequence[Episodes]) -> int:
    return int(has_moved(*map(np.concatenate, zip(*map(travels, parts), strict=True))).sum())


def nearest_achieved(parts: Sequence[Episodes], goals: np.ndarray) -> np.ndarray:
    """For each goal, the nearest one that any step achieved."""
    achieved = np.concatenate([part.achieved[part.rows()] for part in parts])
    return np.array([achieved[np.square(achieved - goal).sum(1).argmin()] for goal in goals])


def disagreement(episodes: Episodes, best_reward: float | None) -> Disagreement:
    """`best_reward` is that of a sparse reward. A dense one leaves a success unpaid below the median failure."""
    if episodes.outcome is None:
        return Disagreement(0, 0, 0, 0)
    rewards, succeeded = episodes.outcome[episodes.step_rows()][:, [GOAL_REWARD, SUCCEEDED]].T
    won, lost = rewards[succeeded == 1], rewards[succeeded == 0]
    if best_reward is None:
        return Disagreement(0, 0, len(won), int((won < np.median(lost)).sum()) if len(lost) else 0)
    paid_failures = int((lost == best_reward).sum())
    unpaid = int((won < best_reward).sum())
    return Disagreement(len(won) - unpaid + paid_failures, paid_failures, len(won), unpaid)
