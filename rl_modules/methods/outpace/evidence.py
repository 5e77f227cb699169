"""The labelled points that uncertainty is judged by, and the estimate that needs no network."""

import numpy as np
import torch
from torch import Tensor, nn

from rl_modules.envs.arena import Arena

PER_CLASS = 1024
_DECAY = 2.3  # per unit of the arena
_PRIOR = 5e-4


class Evidence(nn.Module):
    """Visited points (label 0) and goal examples (label 1) in turn, in the arena's units from its start."""

    points: Tensor
    labels: Tensor
    start: Tensor
    unit: Tensor

    def __init__(self, arena: Arena) -> None:
        super().__init__()
        # CUDA divides by a Python number as a product with its reciprocal, so it would differ from the CPU ranks.
        self.register_buffer("unit", torch.tensor(arena.unit, dtype=torch.float32), persistent=False)
        self.register_buffer("start", torch.tensor(arena.start, dtype=torch.float32), persistent=False)
        self.register_buffer("labels", torch.arange(2 * PER_CLASS) % 2, persistent=False)
        self.register_buffer("points", torch.zeros(2 * PER_CLASS, len(arena.start)))

    def scaled(self, raw: np.ndarray | Tensor) -> Tensor:
        return (torch.as_tensor(raw).to(self.start) - self.start) / self.unit

    def renew(self, visited: np.ndarray | Tensor, examples: np.ndarray) -> None:
        """Each is [PER_CLASS, goal], in random order."""
        self.points[0::2], self.points[1::2] = self.scaled(visited), self.scaled(examples)


def kernel(queries: Tensor, points: Tensor) -> Tensor:
    """[..., queries, points]"""
    return (
        torch.cdist(queries, points, compute_mode="donot_use_mm_for_euclid_dist").mul_(-_DECAY).clamp_(min=-60).exp_()
    )


class KernelRatio(nn.Module):
    """The best that a locally constant classifier could do on meta-NML's outer loss. It is not meta-NML."""

    def __init__(self, evidence: Evidence) -> None:
        super().__init__()
        self.evidence = evidence

    def forward(self, raw: np.ndarray) -> np.ndarray:
        nearness = kernel(self.evidence.scaled(raw), self.evidence.points)
        visited, goal_like = nearness[:, 0::2].mean(1), nearness[:, 1::2].mean(1)
        return ((goal_like + _PRIOR) / (goal_like + visited + 2 * _PRIOR)).cpu().numpy()
