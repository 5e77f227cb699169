"""How unlike two sets of particles are (Haramati et al. 2024): appearance chooses a partner, position sets the cost."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rl_modules.envs.entities import POSITION, Entities
from rl_modules.perception.matching import Matcher

# What a missing object costs, and the most that a distant one does, so that hiding an object never pays.
MISSING = 2.0


@dataclass(frozen=True)
class Chamfer:
    entities: Entities
    matcher: Matcher
    density_aware: bool = True
    both_ways: bool = True  # otherwise only the goal's particles need a partner

    def between(self, seen: Tensor, wanted: Tensor) -> Tensor:
        """Rewards [samples] for particles [samples, views, particles, features]."""
        state, goal = ((particles, self.matcher.objects(particles)) for particles in (seen, wanted))
        distance = self.distance(*goal, *state)
        return -((distance + self.distance(*state, *goal)) / 2 if self.both_ways else distance).mean(-1)

    def distance(self, these: Tensor, counted: Tensor, those: Tensor, allowed: Tensor) -> Tensor:
        partner, matched = self.matcher.partners(these, those, allowed)
        gap = these[..., POSITION] - those[..., POSITION].take_along_dim(partner[..., None], -2)
        cost, weight = gap.abs().sum(-1).clamp(max=MISSING).where(matched, MISSING), counted.float()
        if self.density_aware:
            # Particles count once if they share a partner, or if they lack one and look alike.
            same_partner = (partner[..., None] == partner[..., None, :]) & matched[..., None, :]
            alike = (self.matcher.differences(these, these) <= self.matcher.threshold) & ~matched[..., None, :]
            together = torch.where(matched[..., None], same_partner, alike) & counted[..., None, :]
            weight = weight / together.sum(-1).clamp(min=1)
        total = weight.sum(-1)
        return ((weight * cost).sum(-1) / total.clamp(min=1e-6)).where(total > 0, MISSING)
