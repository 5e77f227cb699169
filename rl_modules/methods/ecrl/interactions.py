"""How often training steps move objects: the first sign of whether exploration finds them."""

from collections.abc import Callable

import numpy as np
import torch

from her_modules.episodes import Episodes

_MOVED = 1e-5


class Interactions:
    def __init__(self, poses: Callable[[np.ndarray], np.ndarray], objects: int) -> None:
        """`poses` gives [rows, objects, coordinates] for achieved goals."""
        self._poses = poses
        self.steps = torch.zeros(objects + 1, dtype=torch.int64)  # since the last report, by objects moved

    def count(self, episodes: Episodes) -> None:
        rows = episodes.step_rows()
        shift = self._poses(episodes.achieved[rows + 1]) - self._poses(episodes.achieved[rows])
        moved = (np.linalg.norm(shift, axis=-1) > _MOVED).sum(-1)
        self.steps += torch.from_numpy(np.bincount(moved, minlength=len(self.steps)))

    def report(self) -> dict[str, float]:
        shares = (self.steps / self.steps.sum().clamp(min=1)).tolist()
        self.steps.zero_()
        return {f"Train/interaction_rate_{count}": share for count, share in enumerate(shares) if count}
