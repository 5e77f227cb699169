"""Finds out by experiment what an environment's reward function reads, what it can give and how it may be called."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

import numpy as np

from mpi_utils.errors import one_line
from rl_modules.envs.info import InfoLayout, Watched

# compute_reward or compute_terminated
GoalFunction = Callable[[np.ndarray, np.ndarray, dict[str, Any]], Any]

# Random steps seldom succeed, so their achieved goals are also moved towards the goal, down to no distance at all.
_PARTS_OF_THE_WAY = (1, 0.5, 0.1, 0.01, 0)
_FAR, _FARTHER = 1e3, 1e6
CALL_ERRORS = (ValueError, TypeError, IndexError, KeyError, AttributeError, AssertionError)


class Unusable(Exception):
    """Carries the reason and the way out."""


class Trial(NamedTuple):
    """One real step."""

    achieved: np.ndarray
    goal: np.ndarray
    next_goal: np.ndarray
    reward: float
    info: dict[str, Any]


class RewardFacts(NamedTuple):
    bounds: tuple[float, float]
    two_valued: bool
    in_batches: bool
    info: InfoLayout
    ends_on_success: bool
    ends_with_best_reward: bool


def tolerant(function: GoalFunction, trial: Trial) -> GoalFunction:
    """The function, made to take single goals if it takes only batches, and to give one number for each pair."""

    def plainly(achieved: np.ndarray, goal: np.ndarray, info: dict[str, Any]) -> Any:
        values = np.asarray(function(achieved, goal, info))
        return values.reshape(np.shape(goal)[:-1]) if values.size == math.prod(np.shape(goal)[:-1]) else values

    def as_a_batch(achieved: np.ndarray, goal: np.ndarray, info: dict[str, Any]) -> Any:
        if np.ndim(goal) > 1:
            return plainly(achieved, goal, info)
        return np.reshape(function(achieved[None], goal[None], cast(Any, np.array([info]))), ())

    for candidate in (plainly, as_a_batch):
        with suppress(*CALL_ERRORS, NotImplementedError):
            float(candidate(trial.achieved, trial.goal, trial.info))
            return candidate
    return function


def probe_reward(reward: GoalFunction, terminated: GoalFunction | None, trials: Sequence[Trial]) -> RewardFacts:
    asked: set[str] = set()

    def at(function: GoalFunction, *parts: float) -> np.ndarray:
        """[parts, trials]"""
        pairs = [
            (t.goal + part * (t.achieved - t.goal), t.goal, Watched(t.info, asked)) for part in parts for t in trials
        ]
        return np.array([float(function(*pair)) for pair in pairs]).reshape(len(parts), -1)

    try:
        rewards = at(reward, *_PARTS_OF_THE_WAY)
        ends = at(terminated, *_PARTS_OF_THE_WAY) > 0 if terminated else np.zeros(rewards.shape, bool)
    except NotImplementedError as error:
        raise Unusable("its compute_reward is not implemented. Write it, and have step() call it") from error
    except CALL_ERRORS as error:
        raise Unusable(
            f"its compute_reward fails on one pair of goals and the step's info ({one_line(error)})"
        ) from error
    if not _gives_step_rewards(reward, trials, lambda trial: trial.info):
        raise Unusable(
            "step() and compute_reward() give different rewards, so relabelled rewards would be wrong. "
            "Have step() return compute_reward(achieved_goal, desired_goal, info), in any wrapper too"
        )
    if not np.ptp(rewards, axis=0).any() and not ends.any() and not np.ptp(_far(at, reward, rewards), axis=0).any():
        raise Unusable(
            "its compute_reward ignores the two goals that it is given, so no goal can be relabelled. "
            "Compute success from them, and not from info or from the environment's state"
        )
    layout = InfoLayout(_examples(asked, trials), not _gives_step_rewards(reward, trials, lambda trial: {}))
    two_valued = len(np.unique(rewards)) == 2 and not layout.required
    if two_valued:
        bounds = float(rewards.min()), float(rewards.max())
    else:
        bounds = (-math.inf, math.inf) if asked else _dense_bounds(_far(at, reward, rewards))
    return RewardFacts(
        bounds=(-math.inf, math.inf) if asked else bounds,
        two_valued=two_valued and not asked,
        in_batches=_agrees_on_batches(reward, trials, layout, rewards.ravel()),
        info=layout,
        ends_on_success=bool(ends[-1].all()),
        ends_with_best_reward=two_valued and not asked and bool((ends == (rewards == bounds[1])).all()),
    )


def _far(at: Callable[..., np.ndarray], reward: GoalFunction, rewards: np.ndarray) -> np.ndarray:
    """`rewards` below two more rows, from very far away, if the function takes such goals."""
    with suppress(*CALL_ERRORS), np.errstate(all="ignore"):
        return np.vstack([at(reward, _FARTHER, _FAR), rewards])
    return rewards


def _dense_bounds(rewards: np.ndarray) -> tuple[float, float]:
    """A bound counts only if every trial meets the same one: at the goal, or where distance no longer matters."""
    low, high = float(rewards.min()), float(rewards.max())
    return low if np.allclose(rewards[:2], low) else -math.inf, high if np.allclose(rewards[-1], high) else math.inf


def _gives_step_rewards(reward: GoalFunction, trials: Sequence[Trial], info: Callable[[Trial], dict[str, Any]]) -> bool:
    """A goal that moves may be judged from before the step or from after it."""
    try:
        rewards = [[float(reward(t.achieved, goal, info(t))) for goal in (t.goal, t.next_goal)] for t in trials]
    except CALL_ERRORS:
        return False
    return bool(np.isclose(rewards, [[trial.reward] for trial in trials], atol=1e-5).any(1).all())


def pays_as_computed(reward: GoalFunction, trial: Trial) -> bool:
    return _gives_step_rewards(tolerant(reward, trial), [trial], lambda trial: trial.info)


def _examples(keys: set[str], trials: Sequence[Trial]) -> dict[str, np.ndarray]:
    examples = {key: np.asarray(next((t.info[key] for t in trials if key in t.info), 0.0)) for key in sorted(keys)}
    for key, example in examples.items():
        if example.dtype.kind not in "fiub":
            raise Unusable(f"its reward reads info['{key}'], which replay cannot keep. Make that a number or an array")
    # A first value of 0 does not make the later ones whole numbers.
    return {key: example if example.dtype == bool else example.astype(float) for key, example in examples.items()}


def _agrees_on_batches(reward: GoalFunction, trials: Sequence[Trial], layout: InfoLayout, singly: np.ndarray) -> bool:
    rows = [
        (t.goal + part * (t.achieved - t.goal), t.goal, layout.pack(t.info))
        for part in _PARTS_OF_THE_WAY
        for t in trials
    ]
    achieved, goals, infos = map(np.array, zip(*rows, strict=True))
    try:
        together = [np.asarray(reward(achieved[:n], goals[:n], layout.unpack(infos[:n]))) for n in (len(rows), 2, 1)]
    except CALL_ERRORS:
        return False
    return all(
        some.shape == (n,) and np.allclose(some, singly[:n], atol=1e-5)
        for some, n in zip(together, (len(rows), 2, 1), strict=True)
    )
