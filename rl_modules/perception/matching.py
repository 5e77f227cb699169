"""Which particles are objects, and which two show the same one."""

import copy

import torch
from torch import Tensor, nn

from rl_modules.envs.entities import present
from rl_modules.networks.mlp import MLP

# A particle's columns: position (row, column), two scale logits, depth, appearance, and how visible it is.
SCALE, DEPTH, APPEARANCE, FEATURES = slice(2, 4), slice(4, 5), slice(5, 9), 10


class Matcher(nn.Module):
    """Both parts fit one encoder only, so they are fitted and saved with it."""

    threshold: Tensor  # of the squared distance between appearances

    def __init__(self) -> None:
        super().__init__()
        self.filter = MLP([APPEARANCE.stop - APPEARANCE.start, 64, 64, 1])
        self.register_buffer("threshold", torch.tensor(6.0))

    def on(self, device: torch.device | str) -> "Matcher":
        return copy.deepcopy(self).to(device)

    def objects(self, particles: Tensor) -> Tensor:
        """Which particles are visible, and are neither the pusher nor a part of the table."""
        visible: Tensor = present(particles)
        return visible & (self.filter(particles[..., APPEARANCE], frozen=True).squeeze(-1) > 0)

    def differences(self, these: Tensor, those: Tensor) -> Tensor:
        """[..., these, those]"""
        return (these[..., :, None, APPEARANCE] - those[..., None, :, APPEARANCE]).square().sum(-1)

    def partners(self, these: Tensor, those: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
        """For each of these, the allowed one of those that looks most like it, and whether that is like enough."""
        difference, partner = self.differences(these, those).where(allowed[..., None, :], torch.inf).min(-1)
        return partner, difference <= self.threshold
