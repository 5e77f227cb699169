"""What stands on the table, and where episodes begin and should end. Lengths are in metres."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

COLOURS = ((0.9, 0.1, 0.1), (0.1, 0.8, 0.1), (0.15, 0.25, 1.0), (0.95, 0.9, 0.1), (0.9, 0.15, 0.9), (0.1, 0.9, 0.9))
CUBE, PUSHER_RADIUS, STRIDE = 0.05, 0.015, 0.08
STEPS_PER_OBJECT = 25
Box = tuple[float, float, float, float]  # centre, then half the sides


class Draw(NamedTuple):
    """One episode. Poses are [objects, 3]: x, y and yaw."""

    colours: np.ndarray
    starts: np.ndarray
    goals: np.ndarray


@dataclass(frozen=True)
class Scene:
    objects: int = 1
    object_range: tuple[int, int] = (1, len(COLOURS))
    half_table: float = 0.18
    spawn: Box = (0, 0, 0.1, 0.1)
    shape: tuple[Box, ...] = ((0, 0, CUBE / 2, CUBE / 2),)
    spacing: float = math.sqrt(2) * CUBE
    walls: tuple[Box, ...] = ()
    goal_pattern: tuple[tuple[float, float], ...] = ()  # dealt to the objects at random
    pattern_moves: bool = False
    turns: bool = False  # whether the goal is an orientation, and not a place

    @property
    def pusher_start(self) -> np.ndarray:
        return np.array([2 * PUSHER_RADIUS - self.half_table, 0])

    @property
    def half_view(self) -> float:
        """As far as the pusher goes, and the top camera sees."""
        return self.half_table + CUBE / 2

    @property
    def is_symmetric(self) -> bool:
        return not (self.walls or self.turns)

    @property
    def threshold(self) -> float:
        return 0.3 if self.turns else 0.04

    def errors(self, poses: np.ndarray, goals: np.ndarray) -> np.ndarray:
        """How far each pose [..., 3] is from its goal, in metres or radians."""
        if self.turns:
            return abs(wrapped(poses[..., 2] - goals[..., 2]))
        return np.linalg.norm(poses[..., :2] - goals[..., :2], axis=-1)

    def draw(self, rng: np.random.Generator, count: int, random_colours: bool) -> Draw:
        """No object starts near its goal, so doing nothing scores 0."""
        colours = rng.permutation(len(COLOURS))[:count] if random_colours else np.arange(count)
        while True:
            starts, goals = self._scattered(rng, count), self._goals(rng, count)
            if (self.errors(starts, goals) >= 1.5 * self.threshold).all():
                return Draw(colours, starts, goals)

    def _goals(self, rng: np.random.Generator, count: int) -> np.ndarray:
        goals = self._scattered(rng, count)
        if self.turns:
            goals[:, 2] = goals[0, 2]
        if self.goal_pattern:
            pattern, half = np.array(self.goal_pattern), np.array(self.spawn[2:])
            corner = rng.uniform(-half, half - pattern.max(0)) if self.pattern_moves else 0
            goals[:, :2] = corner + rng.permutation(pattern)
        return goals

    def _scattered(self, rng: np.random.Generator, count: int) -> np.ndarray:
        centre, half = np.array(self.spawn).reshape(2, 2)
        clear_of_pusher = self.spacing / 2 + 2 * PUSHER_RADIUS
        places: list[np.ndarray] = []
        while len(places) < count:
            candidates = centre + rng.uniform(-half, half, (32, 2))
            free = np.linalg.norm(candidates - self.pusher_start, axis=1) >= clear_of_pusher
            for place in places:
                free &= np.linalg.norm(candidates - place, axis=1) >= self.spacing
            places = [*places, candidates[free][0]] if free.any() else []
        return np.column_stack([places, rng.uniform(-np.pi, np.pi, count) if self.turns else np.zeros(count)])


def wrapped(angle: np.ndarray) -> np.ndarray:
    return (angle + np.pi) % (2 * np.pi) - np.pi


SCENES = {
    "PushCubes-v0": Scene(),
    "PushCubesAdjacent-v0": Scene(3, (3, 3), goal_pattern=((0, 0), (0.055, 0), (0, 0.055)), pattern_moves=True),
    "PushCubesSmallTable-v0": Scene(3, (1, 3), half_table=0.14, spawn=(0, 0, 0.065, 0.065)),
    "PushCubesOrdered-v0": Scene(
        2,
        (2, 2),
        spawn=(-0.055, 0, 0.045, 0.1),
        walls=((0.12, 0.055, 0.06, 0.015), (0.12, -0.055, 0.06, 0.015), (0.195, 0, 0.015, 0.07)),
        goal_pattern=((0.15, 0), (0.08, 0)),
    ),
    "PushT-v0": Scene(
        1,
        (1, 2),
        spawn=(0, 0, 0.07, 0.07),
        shape=((0.015, 0, 0.015, 0.045), (-0.03, 0, 0.03, 0.01)),
        spacing=0.125,
        turns=True,
    ),
}


def object_counts(scene: Scene, n_objects: Any) -> tuple[int, int]:
    """The fewest and the most objects that the `n_objects` argument asks for."""
    wanted = scene.objects if n_objects is None else n_objects
    counts = list(wanted) if isinstance(wanted, list | tuple) else [wanted, wanted]
    low, high = scene.object_range
    if len(counts) != 2 or any(type(count) is not int for count in counts) or not low <= counts[0] <= counts[1] <= high:
        allowed = (
            f"{low}" if low == high else f"a whole number from {low} to {high}, or a range such as [{low}, {high}]"
        )
        raise ValueError(f"n_objects must be {allowed}")
    return counts[0], counts[1]
