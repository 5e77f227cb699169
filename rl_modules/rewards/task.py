"""The environment's own reward, and any reward shifted by a constant."""

from dataclasses import dataclass

from torch import Tensor

from her_modules.sampler import Transitions
from rl_modules.envs.task import Task
from rl_modules.rewards.base import Reward


@dataclass(frozen=True)
class TaskReward:
    task: Task

    @property
    def bounds(self) -> tuple[float, float]:
        return self.task.contract.reward_bounds

    def __call__(self, rows: Transitions) -> Tensor:
        # The environment computes on the host. This happens once for many batches, not once per update.
        return rows.goal.new_tensor(self.task.reward(rows.next_achieved.cpu().numpy(), rows.goal.cpu().numpy()))


@dataclass(frozen=True)
class Shifted:
    reward: Reward
    shift: float

    @property
    def bounds(self) -> tuple[float, float]:
        low, high = self.reward.bounds
        return low + self.shift, high + self.shift

    def __call__(self, rows: Transitions) -> Tensor:
        return self.reward(rows) + self.shift
