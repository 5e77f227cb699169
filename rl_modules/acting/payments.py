"""Parts what each step of a rollout paid into what compute_reward gives, and the rest: its extra reward."""

from functools import partial
from typing import Any

import numpy as np

from her_modules.episodes import EXTRA_REWARD, GOAL_REWARD, Episodes
from rl_modules.envs.spec import GOAL_KEYS
from rl_modules.envs.task import Task
from rl_modules.envs.vector import StepResult

_ROWS_ASKED_AGAIN = 8


class Payments:
    """For episodes that are played together. With `has_proposer`, the task pays for other goals than they store."""

    def __init__(self, task: Task, has_proposer: bool) -> None:
        self._task, self._has_proposer = task, has_proposer
        is_all_computed = has_proposer or (task.suite.is_tested and task.spec.goal)
        self._may_pay_extra = "outcome" in task.spec.columns and not is_all_computed
        self._passed: list[tuple[Any, ...]] = []

    def passed(self, row: int, outcome: StepResult) -> None:
        """Notes a step of this row's action that was not its last."""
        if self._may_pay_extra:
            seen, reward, _, _, info = outcome
            goals = (np.array(seen[key], np.float32) for key in GOAL_KEYS[1:])
            packed = self._task.contract.info.pack(info) if "info" in self._task.spec.columns else 0
            self._passed.append((row, as_number(reward), *goals, packed))

    def split(self, episodes: Episodes) -> None:
        """In place. Until then, the column of extra rewards holds all that each action's last step paid."""
        rows, outcome = episodes.step_rows(), episodes.outcome
        assert outcome is not None
        info = None if episodes.info is None else episodes.info[rows]
        steps = (episodes.achieved[rows + 1], episodes.goal[rows], info)
        self._task.require_steady_reward(*(None if part is None else part[-_ROWS_ASKED_AGAIN:] for part in steps))
        computed = outcome[rows, GOAL_REWARD] = self._task.reward(*steps)
        paid = computed if self._has_proposer else outcome[rows, EXTRA_REWARD]
        outcome[rows, EXTRA_REWARD] = self._unexplained(paid, computed, steps)
        if self._passed:
            self._average_over_held_steps(episodes, outcome[:, EXTRA_REWARD])
        if not self._task.spec.goal:  # then all of it is the reward that is trained on, and nothing is extra
            outcome[rows, GOAL_REWARD], outcome[rows, EXTRA_REWARD] = outcome[rows, EXTRA_REWARD], 0

    def _average_over_held_steps(self, episodes: Episodes, extra: np.ndarray) -> None:
        """A penalty in the middle of a held action counts too. One that ends its episode keeps its last step's."""
        rows, paid, achieved, shown, packed = map(np.array, zip(*self._passed, strict=True))
        info = None if episodes.info is None else packed
        # Where the goal moved, a step may have been paid under the old one or the new.
        under = ((achieved, goal, info) for goal in (episodes.goal[rows], shown))
        old, new = (self._unexplained(paid, self._task.reward(*steps), steps) for steps in under)
        counts = ~np.isin(rows, (episodes.starts + episodes.lengths - 1)[episodes.terminated])
        np.add.at(extra, rows[counts], np.where(abs(new) < abs(old), new, old)[counts])
        extra /= 1 + np.bincount(rows[counts], minlength=len(extra))

    def _unexplained(self, paid: np.ndarray, computed: np.ndarray, steps: tuple[Any, ...]) -> np.ndarray:
        if not self._task.spec.goal:
            return paid
        is_same = partial(np.isclose, rtol=1e-4, atol=1e-4)
        explained = np.array(is_same(paid, computed))
        # The task judged by more digits than are stored, and at the edge of success those decide.
        for towards in (1, -1):
            if (at := np.flatnonzero(~explained)).size:
                achieved, goal, info = (None if part is None else part[at] for part in steps)
                explained[at] = is_same(paid[at], self._task.reward(*_nudged(achieved, goal, towards), info))
        return np.where(explained, 0, paid - computed)


def _nudged(achieved: Any, goal: Any, towards: int) -> tuple[np.ndarray, np.ndarray]:
    """The two goals, with the first moved by a rounding error towards the second, or with -1 away from it."""
    error = 2 * np.spacing(np.maximum(abs(achieved), abs(goal)))
    return achieved + towards * np.sign(goal - achieved) * error, goal


def as_number(reward: Any) -> float:
    """Some tasks give an array of one."""
    return float(reward.item() if isinstance(reward, np.ndarray) else reward)
