"""The environment's own reward."""

from dataclasses import dataclass

import numpy as np

from her_modules.sampler import Transitions
from rl_modules.envs.task import Task


@dataclass(frozen=True)
class TaskReward:
    task: Task

    @property
    def bounds(self) -> tuple[float, float]:
        return self.task.contract.reward_bounds

    def __call__(self, rows: Transitions[np.ndarray]) -> np.ndarray:
        return self.task.reward(rows.next_achieved, rows.goal)
