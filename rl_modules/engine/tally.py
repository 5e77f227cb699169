"""What every rank must know of a cycle's episodes, which is far less than their rows."""

import numpy as np

from her_modules.movement import has_moved, travels
from mpi_utils.errors import Ending
from mpi_utils.group import Group
from rl_modules.acting.rollout import Rollouts, play
from rl_modules.engine.collection import Collector
from rl_modules.engine.extra_rewards import account
from rl_modules.engine.plan import Plan


class Tally:
    """Making one is a single collective. If any rank met an Ending in place of its episodes, all raise it.

    Attributes:
        own: This rank's episodes.
        lengths, terminated: Of all the cycle's episodes.
        moved: Whether each moved its achieved goal.
        arrivals: The number of the action with which each first succeeded, or 0.
        scores: Sums over them, by the names that they are logged under.
        moments: For the normalizer to add.
        extra_rewards: Sums for `Progress.extra_rewards`.
    """

    def __init__(self, world: Group, plan: Plan, collector: Collector, played: Rollouts | Ending) -> None:
        ending = played if isinstance(played, Ending) else None
        own = play(plan.task, collector.behaviour, 0, "training", range(0)) if isinstance(played, Ending) else played
        self.own, contract = own.episodes, plan.task.contract
        # Each episode has a place of its own, so the totals do not depend on the ranks even in their rounding.
        each = np.zeros((8, collector.episodes_per_cycle))
        if not ending:
            places = world.share(range(collector.episodes_per_cycle), collector.ranks)
            arrivals = np.where(own.success.any(1), own.success.argmax(1) // plan.task.repeat + 1, 0)
            each[:5, places] = self.own.lengths, self.own.terminated, arrivals, *travels(self.own)
            each[5:, places] = own.env_return, own.env_steps, own.final_success
        extra: dict[str, float] = {}
        account(extra, self.own, contract.reward_bounds)
        self.moments = plan.normalizer.sums_of(plan.policy.inputs.samples(self.own))
        extra_sums, endings = np.array(list(extra.values())), np.array(float(ending is not None))
        world.sum_each_(each, self.moments, extra_sums, endings)
        if endings:
            world.unless_ended(ending)
        self.lengths, self.terminated = each[0].astype(np.int64), each[1].astype(bool)
        self.arrivals, self.moved = each[2].astype(np.int64), has_moved(each[3], each[4])
        self.extra_rewards = dict(zip(extra, extra_sums.tolist(), strict=True))
        # A method that scores itself has no use for the task's goals.
        names = [
            "env_return",
            "episode_length",
            *([] if plan.scores_itself or not plan.task.spec.goal else ["success_rate", "moved"]),
        ]
        self.scores = {"episodes": float(len(self.lengths))}
        self.scores |= {name: float(values.sum()) for name, values in zip(names, [*each[5:], self.moved], strict=False)}
