"""Rewards that read the distance between the goal and what the step achieved."""

import math
from dataclasses import dataclass

from torch import Tensor

from her_modules.transitions import Transitions
from rl_modules.networks.preprocessor import Preprocessor


@dataclass(frozen=True)
class ThresholdReward:
    """-1 beyond a distance of the user's choice, and 0 within it."""

    threshold: float
    reads_fields = ("next_achieved", "goal")
    bounds = (-1.0, 0.0)

    def __call__(self, rows: Transitions) -> Tensor:
        return -((rows.next_achieved - rows.goal).norm(dim=-1) > self.threshold).float()


@dataclass(frozen=True)
class SquaredDistanceReward:
    """Minus the squared distance between standardised goals, in the norm of this order."""

    inputs: Preprocessor
    order: int
    reads_fields = ("next_achieved", "goal")
    bounds = (-math.inf, 0.0)

    def __call__(self, rows: Transitions) -> Tensor:
        standardise = self.inputs.standardise["goal"]
        squared: Tensor = (standardise(rows.next_achieved) - standardise(rows.goal)).norm(self.order, dim=-1).square()
        return -squared
