"""ECRL's rewards from particles alone (Haramati et al. 2024)."""

from torch import Tensor

from her_modules.transitions import Transitions
from rl_modules.perception.chamfer import MISSING, Chamfer


class ChamferReward(Chamfer):
    bounds = (-MISSING, 0.0)

    def __call__(self, rows: Transitions) -> Tensor:
        width = rows.obs.shape[1]
        return self.between(*(self.entities.goal_rows(part, width) for part in (rows.next_achieved, rows.goal)))
