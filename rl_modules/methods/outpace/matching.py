"""Curriculum goals from recent paths: OUTPACE's form of the matching in HGG (Ren et al. 2019, arXiv 1906.04279)."""

import numpy as np

from her_modules.episodes import Episodes

_MOST_CANDIDATES = 26


class PathPool:
    """A ring of the latest paths that went somewhere: each one's start, and states from its second half."""

    def __init__(self, size: int, horizon: int, goal: int, shortest: float) -> None:
        stride = max(4, -(-(horizon // 2) // (_MOST_CANDIDATES - 1)))
        self._offsets = np.append(np.arange(-(horizon // 2), 0, stride), 0)  # from a path's end
        self._shortest, self._added = shortest, np.zeros(1, np.int64)
        self._starts = np.zeros((size, goal), np.float32)
        self._candidates = np.zeros((size, len(self._offsets), goal), np.float32)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"paths_added": self._added, "path_starts": self._starts, "candidates": self._candidates}

    def add(self, episodes: Episodes) -> None:
        moved = episodes.select(episodes.displacement() > self._shortest)
        for start, length in zip(moved.starts, moved.lengths, strict=True):
            slot = self._added[0] % len(self._starts)
            self._starts[slot] = episodes.achieved[start]
            self._candidates[slot] = episodes.achieved[start + np.maximum(length + self._offsets, 0)]
            self._added += 1

    def paths(self) -> tuple[np.ndarray, np.ndarray]:
        """Starts [paths, goal] and candidates [paths, candidates, goal]."""
        return self._starts[: self._added[0]], self._candidates[: self._added[0]]


def candidate_costs(
    uncertainty: np.ndarray, potential: np.ndarray, uncertainty_weight: float, temporal_weight: float
) -> np.ndarray:
    """Cheap candidates are goal-like or unknown, and many steps from their path's start."""
    return -uncertainty_weight * np.log(np.maximum(uncertainty, 1e-30)) - temporal_weight * spread_out(-potential)


def spread_out(values: np.ndarray) -> np.ndarray:
    """Scaled to [-1, 1]."""
    scaled: np.ndarray = 2 * (values - values.min()) / (np.ptp(values) + 1e-6) - 1
    return scaled


def match(candidates: np.ndarray, costs: np.ndarray, final_goals: np.ndarray, detour_weight: float) -> np.ndarray:
    """A goal [slots, goal] for each slot's final goal, from distinct paths as far as there are enough.

    A slot also pays for how much nearer a candidate is to another slot's final goal than to its own. With one final
    goal that is nothing, and the result is the cheapest paths.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    distances = np.linalg.norm(candidates[None] - final_goals[:, None, None], axis=-1)  # [slots, paths, candidates]
    by_slot = costs + detour_weight * (distances - distances.min(0))
    repeats = -(-len(final_goals) // len(candidates))
    slots, paths = linear_sum_assignment(np.tile(by_slot.min(2), repeats))
    paths %= len(candidates)
    goals: np.ndarray = candidates[paths, by_slot[slots, paths].argmin(1)]
    return goals
