"""What a task says of its goal space, so that a curriculum can work in it without knowing the task."""

from dataclasses import dataclass, field

import numpy as np

_TRIES = 100


@dataclass(frozen=True)
class Arena:
    low: np.ndarray  # [goal] the box of goals; an axis may have no width
    high: np.ndarray
    start: np.ndarray  # the achieved goal at a reset, roughly
    final_goals: np.ndarray  # [goals, goal]
    radius: float  # of success
    unit: float  # states this far apart are plainly different ones
    noise: float  # deviation of goal examples and of curriculum goals
    walk_radius: float
    walls: np.ndarray = field(
        default_factory=lambda: np.zeros((0, 2, 2))
    )  # low and high corners, in the first two axes
    clearance: float = 0.0  # of a feasible goal from any wall
    way: np.ndarray | None = None  # [points, goal] the corridor to the final goal; for reports, never for learning

    def reached(self, achieved: np.ndarray, goal: np.ndarray, info: object = None) -> np.ndarray:
        reached: np.ndarray = np.linalg.norm(achieved - goal, axis=-1) <= self.radius
        return reached

    def clip(self, points: np.ndarray) -> np.ndarray:
        return points.clip(self.low, self.high).astype(np.float32)

    def feasible(self, points: np.ndarray) -> np.ndarray:
        if not len(self.walls):
            return np.ones(points.shape[:-1], bool)
        plane, (low, high) = points[..., None, :2], self.walls.swapaxes(0, 1)
        clear: np.ndarray = ~((plane > low - self.clearance) & (plane < high + self.clearance)).all(-1).any(-1)
        return clear

    def uniform(self, rng: np.random.Generator) -> np.ndarray:
        """One feasible goal."""
        points = rng.uniform(self.low, self.high, (_TRIES, len(self.low))).astype(np.float32)
        return points[self.feasible(points).argmax()]

    def way_left(self, points: np.ndarray) -> np.ndarray:
        """The length of the corridor from each point to its end."""
        assert self.way is not None
        left = np.cumsum(np.linalg.norm(np.diff(self.way[::-1], axis=0, prepend=self.way[-1:]), axis=1))[::-1]
        lengths: np.ndarray = left[np.linalg.norm(points[:, None] - self.way, axis=-1).argmin(1)]
        return lengths
