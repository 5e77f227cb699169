"""Snapshots of a curriculum's goals, evenly spaced over a run of any length, in arrays of a fixed size."""

import numpy as np

_SNAPSHOTS = 64


class Timeline:
    def __init__(self, goals_shape: tuple[int, ...]) -> None:
        self._goals, self._steps = np.zeros((_SNAPSHOTS, *goals_shape), np.float32), np.zeros(_SNAPSHOTS, np.int64)
        self._counts = np.array([0, 1])  # snapshots offered, and how many of them each kept one stands for

    def arrays(self) -> dict[str, np.ndarray]:
        return {"timeline_goals": self._goals, "timeline_steps": self._steps, "timeline_counts": self._counts}

    def offer(self, steps: int, goals: np.ndarray) -> None:
        if self._counts[0] == _SNAPSHOTS * self._counts[1]:
            for array in (self._goals, self._steps):
                array[: _SNAPSHOTS // 2] = array[1::2].copy()
            self._counts[1] *= 2
        slot = self._counts[0] // self._counts[1]
        self._goals[slot], self._steps[slot] = goals, steps
        self._counts[0] += 1

    def snapshots(self) -> tuple[np.ndarray, np.ndarray]:
        """Steps [snapshots] and goals [snapshots, goals, goal]. The last is the latest."""
        count = -(-self._counts[0] // self._counts[1])
        return self._steps[:count], self._goals[:count]
