"""Rewards that read the distance between the goal and what the step achieved."""

import math
from dataclasses import dataclass

import numpy as np

from her_modules.sampler import Transitions
from rl_modules.networks.inputs import Inputs


@dataclass(frozen=True)
class ThresholdReward:
    """-1 beyond a distance of the user's choice, and 0 within it."""

    threshold: float
    bounds = (-1.0, 0.0)

    def __call__(self, rows: Transitions[np.ndarray]) -> np.ndarray:
        return -(np.linalg.norm(rows.next_achieved - rows.goal, axis=1) > self.threshold).astype(np.float32)


@dataclass(frozen=True)
class SquaredDistanceReward:
    """Minus the squared distance between standardised goals, in the norm of this order."""

    inputs: Inputs
    order: int
    bounds = (-math.inf, 0.0)

    def __call__(self, rows: Transitions[np.ndarray]) -> np.ndarray:
        standardise, like = self.inputs.standardise["goal"], self.inputs.action_low
        gap = standardise(like.new_tensor(rows.next_achieved)) - standardise(like.new_tensor(rows.goal))
        return -gap.norm(self.order, dim=-1).square().cpu().numpy()
