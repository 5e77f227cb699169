"""When the object began to move, and where the hand then was in relation to it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from her_modules.episodes import Episodes
from her_modules.movement import NEAR
from rl_modules.networks.close_columns import Pair
from rl_modules.structure.contacts.hand import Hand, promptest_first, resting_columns

FEW = 8  # touches
_STIRS = 0.002  # a touch moves the achieved goal by this part of the usual way to a goal
_SUDDEN = 5  # and so many times as fast as it moved before
_WITHIN = 3  # steps, in which a touch must carry it further than `NEAR`
_SIGNIFICANT = 3.0  # standard errors of a slope
_TYPICAL = 0.85  # the share of touches that a line is fitted to, since the arm too can hit the object
_LOOSE = 0.6  # a column that varies this much at touches, against anywhere, has no part in them
_MOST_KEPT = 200
_UNIT = 2  # paces, of an offset that the networks read


def has_object(episodes: Episodes) -> bool:
    """Whether the achieved goal rests under most random actions, apart from any noise in its measurement."""
    rows = np.intersect1d(episodes.step_rows(), episodes.step_rows() - (_WITHIN - 1))
    if not (len(rows) and (way := usual_way(episodes))):
        return False
    step, drift = (
        np.median(np.linalg.norm(episodes.achieved[rows + ahead] - episodes.achieved[rows], axis=1))
        for ahead in (1, _WITHIN)
    )
    return bool(step <= _STIRS * way / 4 or (step < NEAR * way and drift < 1.2 * step))


def find_touches(episodes: Episodes) -> tuple[np.ndarray, int]:
    """The steps at which the achieved goal began to move, and how many of those really carried it somewhere.

    While those are few, the strongest of the slighter touches are added: a shut door only rattles. What the achieved
    goal does in most episodes, as when it settles after a reset, does not count.
    """
    rows, achieved, way = episodes.step_rows(), episodes.achieved, usual_way(episodes)
    step = rows - np.repeat(episodes.starts, episodes.lengths)
    moves = np.zeros((len(achieved) + _WITHIN, achieved.shape[1]))
    moves[rows] = achieved[rows + 1] - achieved[rows]
    for early in range(min(step.max() + 1, _WITHIN)):
        moves[rows[step == early]] -= np.median(moves[rows[step == early]], 0)
    speed = np.linalg.norm(moves, axis=1)
    # Against the step before, so that a push is found also while the object still creeps from the last one.
    onsets = rows[
        (step > 0)
        & (speed[rows] > np.maximum(_SUDDEN * speed[rows - 1], max(_STIRS * way, _SUDDEN * np.median(speed[rows]))))
    ]
    carried = np.linalg.norm(sum(moves[onsets + ahead] for ahead in range(_WITHIN)), axis=1)
    count = int((carried > NEAR * way).sum())
    return np.sort(onsets[np.argsort(-carried, kind="stable")[: max(count, FEW)]]), count


def usual_way(episodes: Episodes) -> float:
    """The mean distance from an episode's first achieved goal to its goal."""
    return float(np.linalg.norm((episodes.goal - episodes.achieved)[episodes.starts], axis=1).mean())


@dataclass(frozen=True)
class Touches:
    """Each column of the hand at a touch, as a line in one column of the object. That holds in any units.

    Attributes:
        anchors: The column that each of the hand's follows, in the observation with the achieved goal appended.
        slope, intercept: The lines. The slope is 0 where no column tells where the touch is.
        offsets: [touches, columns] how far from those lines the hand was.
        matters: Each column's weight in steering, which is 0 if touches do not depend on it.
    """

    anchors: np.ndarray
    slope: np.ndarray
    intercept: np.ndarray
    offsets: np.ndarray
    matters: np.ndarray

    @classmethod
    def fit(cls, episodes: Episodes, rows: np.ndarray, hand: Hand) -> Self:
        """`rows` are the steps that were touches."""
        width, resting = episodes.obs.shape[1], resting_columns(episodes)
        candidates = np.append(
            resting[promptest_first(episodes, resting)], width + np.arange(episodes.achieved.shape[1])
        )
        objects = np.hstack([episodes.obs[rows], episodes.achieved[rows]]).astype(float)
        places = episodes.obs[rows + 1][:, hand.columns].astype(float)
        anchors, slope, intercept = map(
            np.array, zip(*(_line(objects[:, candidates], each) for each in places.T), strict=True)
        )
        offsets = places - (slope * objects[:, candidates[anchors]] + intercept)
        # Half a pace stands in for the spread that a few touches cannot show.
        spread = np.hypot(np.quantile(abs(offsets), 0.68, axis=0), hand.pace / 2)
        looseness = spread / ((hand.high - hand.low) / 12**0.5)
        matters = np.where(looseness <= max(_LOOSE, 2 * looseness.min()), hand.pace / spread, 0)
        return cls(candidates[anchors], slope, intercept, offsets[-_MOST_KEPT:], matters / matters.max())

    def pairs(self, hand: Hand, width: int) -> list[Pair]:
        """The hand's offsets from the object, for the networks to read. `width` is the observation's."""
        lines = zip(hand.columns, self.anchors, self.intercept, _UNIT * hand.pace, self.slope, strict=True)
        return [
            Pair(int(column), int(anchor) * bool(slope), *map(float, (usual, unit, slope)))
            for (column, anchor, usual, unit, slope), counts in zip(lines, hand.axes * self.matters, strict=True)
            if counts and slope >= 0 and (anchor < width or not slope)
        ]

    def place(self, obs: np.ndarray, achieved: np.ndarray) -> np.ndarray:
        """Where the hand's columns would be at the object."""
        return np.asarray(self.slope * np.concatenate([obs, achieved], -1)[..., self.anchors] + self.intercept)


def _line(candidates: np.ndarray, values: np.ndarray) -> tuple[int, float, float]:
    """The column of the candidates that best predicts the values, its slope and the intercept."""
    kept = np.ones(len(values), bool)
    for _ in range(3):
        x, y = (each[kept] - each[kept].mean(0) for each in (candidates, values))
        # A column in which only a few touches differ, such as a speed, fits those by chance.
        varies = np.quantile(abs(candidates - np.median(candidates, 0)), 0.5, axis=0) > 0.2 * x.std(0)
        slopes = np.where(varies, y @ x / np.square(x).sum(0).clip(1e-30), 0)
        left = np.square(y[:, None] - slopes * x).sum(0)
        best = int((left <= 1.05 * left.min()).argmax())  # of columns that repeat one another, the first
        is_real = len(y) > 5 and (y @ y - left[best]) * (len(y) - 2) > _SIGNIFICANT**2 * left[best]
        slope = slopes[best] * is_real
        intercept = (values - slope * candidates[:, best])[kept].mean()
        errors = abs(values - slope * candidates[:, best] - intercept)
        kept = errors <= np.quantile(errors, _TYPICAL, method="higher")
    return best, float(slope), float(intercept)
