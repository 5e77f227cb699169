"""OUTPACE's goal proposer: a curriculum goal, and after reaching it a random walk towards what is unknown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from rl_modules.acting.rollout import Behaviour
from rl_modules.envs.arena import Arena
from rl_modules.envs.vector import Observation
from rl_modules.methods.outpace.matching import spread_out

_CHOICES, _REDRAWS, _STEPS_PER_GOAL = 10, 10, 10
_BAR, _BAR_STEP, _TEMPERATURE = 0.4, 0.02, 0.1

# Scores [choices] of the points that a walk at one achieved goal could aim at next. -inf rules a point out.
Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]


def by_uncertainty(uncertainty: Callable[[np.ndarray], np.ndarray]) -> Scorer:
    def score(achieved: np.ndarray, points: np.ndarray) -> np.ndarray:
        p = uncertainty(points)
        bar = _BAR - _BAR_STEP * max(np.ceil((_BAR - p.max()) / _BAR_STEP), 0)
        return np.where(p >= min(bar, p.max()), p, -np.inf)

    return score


def by_potential(potential: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Scorer:
    return lambda achieved, points: spread_out(-potential(achieved, points))


def unscored(achieved: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.zeros(len(points))


@dataclass
class Walker:
    arena: Arena
    goals: np.ndarray  # the curriculum's, live
    score: Scorer | None  # None keeps the goal that was reached
    _walking: dict[np.random.Generator, int] = field(default_factory=dict)  # running episodes, by their last new goal

    def __call__(self, seen: Observation, step: int, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        achieved, goals = seen["achieved_goal"], seen["desired_goal"].copy()
        if step == 0:
            self._walking.clear()
            return np.array([self._first_goal(start, rng) for start, rng in zip(achieved, rngs, strict=True)])
        for index, (reached, rng) in enumerate(zip(self.arena.reached(achieved, goals), rngs, strict=True)):
            if reached or step - self._walking.get(rng, step) >= _STEPS_PER_GOAL:
                self._walking[rng] = step
                if self.score:
                    goals[index] = self._next_goal(achieved[index], self.score, rng)
        return goals

    def acting_at_random(self, behaviour: Behaviour, at_random: Behaviour) -> Behaviour:
        """The variant whose walk ignores the policy."""

        def act(seen: Observation, rngs: Sequence[np.random.Generator]) -> np.ndarray:
            return np.where([[rng in self._walking] for rng in rngs], at_random(seen, rngs), behaviour(seen, rngs))

        return act

    def _first_goal(self, start: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        arena, chosen = self.arena, self.goals[rng.integers(len(self.goals), size=_REDRAWS)]
        points = np.vstack([arena.clip(rng.normal(chosen, arena.noise)), chosen[:1]])
        usable = np.append(arena.feasible(points[:-1]) & ~arena.reached(start, points[:-1]), True)
        return points[usable.argmax()]

    def _next_goal(self, achieved: np.ndarray, score: Scorer, rng: np.random.Generator) -> np.ndarray:
        arena = self.arena
        points = arena.clip(achieved + rng.uniform(-1, 1, (_REDRAWS * _CHOICES, len(achieved))) * arena.walk_radius)
        usable = arena.feasible(points) & ~arena.reached(achieved, points)
        points = (points[usable] if usable.any() else points)[:_CHOICES]
        # The largest score plus Gumbel noise is a draw from the softmax.
        return points[np.argmax(score(achieved, points) / _TEMPERATURE + rng.gumbel(size=len(points)))]
