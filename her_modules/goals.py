"""Further goals for each sampled transition, which a learner asks for by name: for values, for policies, sub-goals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from her_modules.indices import ReplaySource, SampleIndices, pick, source_edges

DRAWS_PER_GOAL = 3


@dataclass(frozen=True)
class Goals:
    """How to choose one more goal for each transition. Its state s_t has the episode's last state s_T ahead of it.

    Either give shares that add up to 1, or give `steps`.

    Attributes:
        current: The share of rows whose goal is s_t itself.
        future: The share whose goal is a later state of the episode, from s_(t+1) to s_T.
        any_state: The share whose goal is drawn uniformly from all states in replay or in the data.
        discount: If set, a future goal lies a geometric number of steps on, with mean 1 / (1 - discount), and at s_T
            if that is past the end. Otherwise all later states are equally likely.
        steps: The goal is the state this many steps on, or s_T if that is past the end.
        no_later_than: With `steps`, the name of an earlier Goals. Where that goal is in the same episode and nearer,
            it is taken instead.
        with_obs: Also gathers the whole observation at the goal, and not only the goal that was achieved there.
    """

    current: float = 0.0
    future: float = 0.0
    any_state: float = 0.0
    discount: float | None = None
    steps: int | None = None
    no_later_than: str | None = None
    with_obs: bool = False

    def __post_init__(self) -> None:
        shares = (self.current, self.future, self.any_state)
        if self.steps is None and (min(shares) < 0 or not math.isclose(sum(shares), 1) or self.no_later_than):
            raise ValueError(f"{self} needs shares that add up to 1, or else `steps` and any `no_later_than`.")
        if self.steps is not None and (self.steps < 0 or any(shares)):
            raise ValueError(f"{self} takes either shares, or a number of `steps` from 0.")
        if self.discount is not None and not (0 < self.discount < 1 and self.future):
            raise ValueError(f"{self} can only take a discount between 0 and 1, for a share of future goals.")


class GoalRows(NamedTuple):
    """The goals that one Goals chose, raw, and mirrored or shifted together with their transitions."""

    achieved: Tensor  # [rows, goal]
    obs: Tensor | None  # [rows, obs], if asked for
    steps: Tensor  # [rows] from the transition's state to the goal: 0 for itself, -1 for one drawn from anywhere else


class GoalIndices(NamedTuple):
    source: np.ndarray
    row: np.ndarray
    steps: np.ndarray


def locate_goals(
    wanted: Mapping[str, Goals],
    sources: Sequence[ReplaySource],
    source: np.ndarray,
    at: SampleIndices,
    draws: np.ndarray,
) -> dict[str, GoalIndices]:
    """Row numbers of the goals, for transitions `at` in these sources. `draws` is [rows, DRAWS_PER_GOAL * goals]."""
    found: dict[str, GoalIndices] = {}
    for (name, goals), own in zip(wanted.items(), np.split(draws, len(wanted), 1), strict=True):
        if goals.steps is None:
            found[name] = _by_shares(goals, sources, source, at, *own.T)
            continue
        steps = np.minimum(goals.steps, at.steps_left)
        if goals.no_later_than:
            if goals.no_later_than not in found:
                raise ValueError(f"the goal '{name}' must come after '{goals.no_later_than}', which limits it.")
            limit = found[goals.no_later_than].steps
            steps = np.where(limit < 0, steps, np.minimum(steps, limit))
        found[name] = GoalIndices(source, at.row + steps, steps)
    return found


def _by_shares(
    goals: Goals,
    sources: Sequence[ReplaySource],
    source: np.ndarray,
    at: SampleIndices,
    coin: np.ndarray,
    position: np.ndarray,
    source_draw: np.ndarray,
) -> GoalIndices:
    ahead = position * at.steps_left if goals.discount is None else np.log1p(-position) / math.log(goals.discount)
    kind = pick(np.cumsum([goals.current, goals.future, goals.any_state]), coin)
    steps = np.where(kind == 1, np.minimum(1 + ahead.astype(np.int64), at.steps_left), 0)
    anywhere = kind == 2
    goal_source, row = np.where(anywhere, pick(source_edges(sources), source_draw), source), at.row + steps
    for index in np.unique(goal_source[anywhere]):
        episodes, these = sources[index].episodes(), anywhere & (goal_source == index)
        ends = np.cumsum(episodes.lengths + 1)
        state = (position[these] * ends[-1]).astype(np.int64)
        episode = np.searchsorted(ends, state, side="right")
        row[these] = episodes.starts[episode] + episodes.lengths[episode] + 1 + state - ends[episode]
    return GoalIndices(goal_source, row, np.where((goal_source == source) & (row == at.row + steps), steps, -1))
