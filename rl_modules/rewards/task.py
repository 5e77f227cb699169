"""The environment's own reward, and simple changes to any reward."""

import math
from dataclasses import dataclass

from torch import Tensor

from her_modules.episodes import EXTRA_REWARD, GOAL_REWARD, SUCCEEDED
from her_modules.transitions import Transitions, fields_read_by
from rl_modules.envs.task import Task
from rl_modules.rewards.base import Reward
from rl_modules.rewards.replayed import Replayed
from rl_modules.settings import setting


@dataclass(frozen=True)
class Rewarding:
    heading = "Rewards"
    reward_type: str = setting(
        "binary",
        "the training reward: binary is the task's own, positive is that plus 1, disc is learned by a discriminator, "
        "and square and laplace are minus the squared L2 and L1 distance to the goal",
        choices=("binary", "positive", "disc", "square", "laplace"),
    )
    threshold: float | None = setting(
        None,
        "in the training reward, count a goal as reached within this distance; scores still use the task's own test",
        0,
        rare=True,
    )


@dataclass(frozen=True)
class RewardOptions:
    """Changes to whichever reward is chosen."""

    heading = "Off-policy options"
    reward_scale: float = setting(1.0, "multiply every training reward by this", 1e-9)
    lasting_success: bool = setting(
        False, "in a task that ends on success, reward a success as if the agent stayed at the goal for ever", rare=True
    )


@dataclass(frozen=True)
class TaskReward:
    """What the environment's `compute_reward` gives."""

    task: Task
    reads_fields = ("next_achieved", "goal", "info")

    @property
    def bounds(self) -> tuple[float, float]:
        return self.task.contract.reward_bounds

    def __call__(self, rows: Transitions) -> Tensor:
        # The environment computes on the host. This happens once for many batches, not once per update.
        columns = (rows.next_achieved, rows.goal, *([rows.info] if self.task.contract.info.width else []))
        return rows.goal.new_tensor(self.task.reward(*(column.cpu().numpy() for column in columns)))


class StoredReward:
    """What the step paid, in a task without a goal."""

    reads_fields, bounds = ("outcome",), (-math.inf, math.inf)

    def __call__(self, rows: Transitions) -> Tensor:
        return rows.outcome[:, GOAL_REWARD]


@dataclass(frozen=True)
class Rescaled:
    reward: Reward
    scale: float = 1.0  # positive
    shift: float = 0.0

    @property
    def reads_fields(self) -> frozenset[str]:
        return fields_read_by(self.reward, "__call__")

    @property
    def bounds(self) -> tuple[float, float]:
        low, high = self.reward.bounds
        return low * self.scale + self.shift, high * self.scale + self.shift

    def __call__(self, rows: Transitions) -> Tensor:
        return self.reward(rows) * self.scale + self.shift


@dataclass(frozen=True)
class Lasting:
    """A sparse reward whose best value ends the episode, and is paid at once for all the steps to come.

    A single payment of 1 would leave values too small beside the policy's entropy and action penalty.
    """

    reward: Reward
    gamma: float

    @property
    def reads_fields(self) -> frozenset[str]:
        return fields_read_by(self.reward, "__call__")

    @property
    def bounds(self) -> tuple[float, float]:
        """Per step, as if the payment were spread out."""
        return self.reward.bounds

    def __call__(self, rows: Transitions) -> Tensor:
        reward = self.reward(rows)
        return reward.where(~reward.isclose(reward.new_tensor(self.bounds[1])), reward / (1 - self.gamma))


@dataclass(frozen=True)
class WithOutcomes:
    """A goal's reward together with whatever step() paid besides, and the cost of failing.

    A step gets all of its extra reward under its own goal, and under another only the part that replay shows to be
    free of the goal. A failure that ends the episode pays a negative reward for all the steps to come. Otherwise it
    would be an escape.
    """

    reward: Reward
    gamma: float
    replayed: Replayed

    @property
    def reads_fields(self) -> frozenset[str]:
        more = () if self.replayed.is_plain() else ("outcome", "action", "next_achieved", "goal", "own_goal")
        return fields_read_by(self.reward, "__call__").union(more)

    @property
    def bounds(self) -> tuple[float, float]:
        """Those of the goal's reward. A job opens them when a step is first paid beyond them."""
        return self.reward.bounds

    def __call__(self, rows: Transitions) -> Tensor:
        reward = self.reward(rows)
        if self.replayed.is_plain():
            return reward
        return reward.where(~self._failed(rows) | (reward >= 0), reward / (1 - self.gamma)) + self._extra(rows)

    def _failed(self, rows: Transitions) -> Tensor:
        failed = rows.terminated & (rows.outcome[:, SUCCEEDED] == 0)
        # A dataset does not record success, but a sparse reward tells it.
        unknown = rows.terminated & rows.outcome[:, SUCCEEDED].isnan()
        if (task := self.replayed.task).contract.two_valued and unknown.any():
            achieved, goal = (column[unknown].cpu().numpy() for column in (rows.next_achieved, rows.own_goal))
            failed[unknown] = failed.new_tensor(~task.rewarded(achieved, goal))
        return failed

    def _extra(self, rows: Transitions) -> Tensor:
        extra, succeeded = rows.outcome[:, EXTRA_REWARD], rows.outcome[:, SUCCEEDED] == 1
        held = self.replayed.goal_free()(extra, rows.action, succeeded)
        is_own = rows.goal.isclose(rows.own_goal, rtol=1e-6).all(1)  # a symmetry may round the two apart
        return extra.where(is_own, held).where(~extra.isnan(), 0)
