"""An entity as a row: x, y, for a T the cosine and sine of its yaw, a pusher flag, its colour one-hot, and presence."""

from dataclasses import dataclass

import numpy as np

from rl_modules.envs.entities import POSITION, Entities, present
from rl_modules.envs.tasks.tabletop.scenes import COLOURS, Scene

_HEADING, _PUSHER_FLAG, COLOUR = slice(2, 4), -2 - len(COLOURS), slice(-1 - len(COLOURS), -1)


@dataclass(frozen=True)
class Rows:
    scene: Scene
    slots: int

    @property
    def layout(self) -> Entities:
        return Entities(len(COLOURS) + (6 if self.scene.turns else 4), agents=1)

    @property
    def goal_width(self) -> int:
        return self.slots * self.layout.features

    def objects(self, poses: np.ndarray, colours: np.ndarray) -> np.ndarray:
        """[episodes, slots, features]. A colour of -1 is an absent object, whose row is all zeros."""
        rows = np.zeros((len(poses), self.slots, self.layout.features), np.float32)
        own = rows[:, : poses.shape[1]]
        own[..., POSITION], own[..., -1] = poses[..., :2], 1
        own[..., COLOUR] = np.eye(len(COLOURS))[colours]
        if self.scene.turns:
            own[..., _HEADING] = np.stack([np.cos(poses[..., 2]), np.sin(poses[..., 2])], -1)
        own[colours < 0] = 0
        return rows

    def observation(self, pusher: np.ndarray, objects: np.ndarray) -> np.ndarray:
        row = np.zeros((len(pusher), self.layout.features), np.float32)
        row[:, POSITION], row[:, [_PUSHER_FLAG, -1]] = pusher, 1
        return np.hstack([row, objects.reshape(len(objects), -1)])

    def goal(self, objects: np.ndarray) -> np.ndarray:
        """Holds only what is rewarded, so that a relabelled goal carries no cue that a real one lacks."""
        rows = objects.copy()
        if self.scene.turns:
            rows[..., POSITION] = 0
        return rows.reshape(len(rows), -1)

    def true_rows(self, goal: np.ndarray) -> np.ndarray:
        """[..., slots, features]. They end a goal, behind any particles, and an observation from state."""
        return goal[..., -self.goal_width :].reshape(*goal.shape[:-1], self.slots, self.layout.features)

    def poses(self, goal: np.ndarray) -> np.ndarray:
        rows = self.true_rows(goal)
        yaw = np.arctan2(rows[..., 3:4], rows[..., 2:3]) if self.scene.turns else np.zeros_like(rows[..., :1])
        return np.concatenate([rows[..., POSITION], yaw], -1)

    def errors(self, achieved: np.ndarray, goal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each slot's error, which is 0 unless the goal names its object, and whether the goal does."""
        named = present(self.true_rows(goal))
        return self.scene.errors(self.poses(achieved), self.poses(goal)) * named, named

    def reward(self, achieved: np.ndarray, goal: np.ndarray) -> np.ndarray:
        """Minus the mean error, in half diagonals of the table or half turns. No object costs more than 2."""
        errors, named = self.errors(achieved, goal)
        unit = np.pi if self.scene.turns else np.sqrt(2) * self.scene.half_table
        return -np.minimum(errors / unit, 2).sum(-1) / np.maximum(named.sum(-1), 1)

    def scores(self, achieved: np.ndarray, goal: np.ndarray) -> dict[str, np.ndarray]:
        errors, named = self.errors(achieved, goal)
        count = np.maximum(named.sum(-1), 1)
        kind, mean = "orientation" if self.scene.turns else "object", errors.sum(-1, np.float64) / count
        return {
            "success_fraction": (named & (errors < self.scene.threshold)).sum(-1) / count,
            f"mean_{kind}_distance": mean,
            f"max_{kind}_distance": errors.max(-1).astype(np.float64),
            "final_distance": mean,
        }
