"""What the update step asks of anything that learns: an agent, a discriminator, a classifier."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from her_modules.sampler import Transitions
from rl_modules.networks.inputs import Inputs
from rl_modules.networks.mlp import MLP

Batch = dict[str, Tensor]
Metrics = dict[str, Tensor]


@dataclass(frozen=True)
class Sample:
    """Raw transitions with their rewards, and `noise` [rows, noise_width] uniform on [0, 1)."""

    rows: Transitions[Tensor]
    reward: Tensor
    terminated: Tensor
    noise: Tensor


class Learner(nn.Module):
    """`prepare` and `loss` touch only tensors and draw no randomness of their own.

    Each treats rows independently, and the loss is a mean over rows, so slices of a batch add up to the whole.
    """

    noise_width = 0

    def __init__(self, inputs: Inputs) -> None:
        super().__init__()
        self.inputs = inputs

    def learning_rates(self) -> dict[nn.Module, float]:
        """The trained networks."""
        raise NotImplementedError

    def targets(self) -> Sequence[tuple[nn.Module, nn.Module]]:
        """Pairs of a trained network and the target that trails it."""
        return ()

    def prepare(self, sample: Sample) -> Batch:
        """The work that needs no trained weights, done for a whole cycle's rows at once."""
        rows = sample.rows
        return {
            "state": self.inputs(rows.obs, rows.achieved, rows.goal),
            "next_state": self.inputs(rows.next_obs, rows.next_achieved, rows.next_goal),
            "action": self.inputs.unit_action(rows.action),
            "reward": sample.reward,
            "continues": 1 - sample.terminated.float(),
        }

    def loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        raise NotImplementedError


def target_of(network: MLP) -> MLP:
    return copy.deepcopy(network).requires_grad_(False)


def return_bounds(reward_bounds: tuple[float, float], gamma: float) -> tuple[float, float]:
    """The range of any discounted return. It includes 0, since an episode may end."""
    return min(reward_bounds[0], 0) / (1 - gamma), max(reward_bounds[1], 0) / (1 - gamma)
