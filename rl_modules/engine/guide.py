"""The actions that a policy is pulled towards besides those that its critic prefers.

On a demonstrated step that is the recorded action, as in Nair et al. 2018 (arXiv 1709.10089). A run that starts from a
working policy also follows its own episodes that succeeded (Oh et al. 2018, arXiv 1806.05635). On all other steps it is
held to that first policy, with a weight that fades while the critic learns.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from rl_modules.learners.base import Sample, target_of
from rl_modules.networks.trainable import Batch

_HALF_LIFE = 1000  # updates, of the first policy's pull


@dataclass
class Guide:
    """Guides a job from the update numbered `first`. The first policy, if any, is the `actor` as it is then."""

    reads_fields = ("demonstrated", "ended_in_success", "goal", "own_goal", "in_future")

    weight: float
    best_reward: float
    first: int = 0
    actor: nn.Module | None = None
    _reward_range: Tensor = field(default_factory=lambda: torch.ones(()))

    def __post_init__(self) -> None:
        self._first_actor = self.actor and target_of(self.actor)

    def begin(self, rewards: Tensor) -> None:
        """`rewards` are typical ones. The pull is in their units, as the critic's values are."""
        self._reward_range.fill_(float(rewards.max() - rewards.min()) or 1.0)
        if self.actor and self._first_actor:
            self._first_actor.load_state_dict(self.actor.state_dict())

    def tensors(self) -> dict[str, Tensor]:
        """For checkpoints."""
        return {"reward_range": self._reward_range} | (self._first_actor.state_dict() if self._first_actor else {})

    @torch.no_grad()
    def __call__(self, sample: Sample, batch: Batch) -> Batch:
        """The `guide_action` [rows, action] and its `guide_weight` [rows], which `regularised` reads."""
        rows, action = sample.rows, batch["action"]
        is_good = rows.demonstrated | rows.ended_in_success if self._first_actor else rows.demonstrated
        # Under a hindsight goal, the recorded action is an example only on the way there.
        is_on_the_way = rows.in_future & (sample.reward < self.best_reward)
        is_example = is_good & ((rows.goal == rows.own_goal).all(1) | is_on_the_way)
        weight = is_example.float()
        if self._first_actor:
            first_action = self._first_actor(batch["state"])[:, : action.shape[1]].tanh()
            action = torch.where(is_example[:, None], action, first_action)
            weight = torch.where(is_example, weight, 0.5 ** ((sample.update - self.first) / _HALF_LIFE))
        return {"guide_action": action, "guide_weight": self.weight * float(self._reward_range) * weight}
