"""What the update step asks of anything that learns, and the pieces that several learners share."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn

from her_modules.sampler import Transitions
from rl_modules.networks.factory import Actor, Networks
from rl_modules.networks.preprocessor import Preprocessor
from rl_modules.settings import setting

Batch = dict[str, Tensor]
Metrics = dict[str, Tensor]
# The one metric that is not a scalar: the size of each row's TD error, for prioritised replay.
ERRORS = "errors"
Network = TypeVar("Network", bound=nn.Module)


@dataclass(frozen=True)
class Sample:
    """Raw transitions with their rewards, and `noise` [rows, noise_width] uniform on [0, 1)."""

    rows: Transitions
    reward: Tensor
    terminated: Tensor
    noise: Tensor
    update: Tensor  # [rows] the number of the update that each row is for
    resting_reward: Tensor | None = None  # [rows, 2] for staying where the step began, and where it ended
    importance: Tensor | None = None  # [rows] weights that undo prioritised sampling
    delay_discount: Tensor | float = 1.0  # [rows] gamma^(h - 1), where `rows` and `reward` span h steps


class Trainable(nn.Module):
    """`prepare` and `loss` touch only tensors and draw no randomness of their own.

    Each treats rows independently, and the loss is a mean over rows, so slices of a batch add up to the whole.
    """

    noise_width = 0
    reads_resting_reward = False
    adam_eps = 1e-8
    actor_delay = 1  # the updates in between use `loss_without_actor`

    def learning_rates(self) -> dict[nn.Module, float]:
        """The trained networks."""
        raise NotImplementedError

    def delayed(self) -> Sequence[nn.Module]:
        """The networks that `loss_without_actor` leaves out. They come first in `learning_rates`."""
        return []

    def targets(self) -> Sequence[tuple[nn.Module, nn.Module]]:
        """Pairs of a trained network and the target that trails it."""
        return ()

    def prepare(self, sample: Sample) -> Batch:
        """The work that needs no trained weights, done for a whole cycle's rows at once."""
        raise NotImplementedError

    def loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        raise NotImplementedError

    def loss_without_actor(self, batch: Batch) -> tuple[Tensor, Metrics]:
        raise NotImplementedError

    def checks(self, batch: Batch) -> Metrics:
        """Metrics that cost a pass of their own, so they are taken once a cycle."""
        return {}


class Learner(Trainable):
    """One that reads a task's transitions."""

    actor: Actor  # of learners that act; tanh of its first outputs is the action

    def __init__(self, inputs: Preprocessor) -> None:
        super().__init__()
        self.inputs = inputs

    def delayed(self) -> Sequence[nn.Module]:
        return [self.actor]

    def prepare(self, sample: Sample) -> Batch:
        rows = sample.rows
        return {
            "state": self.inputs(rows.obs, rows.achieved, rows.goal),
            "next_state": self.inputs(rows.next_obs, rows.next_achieved, rows.next_goal),
            "action": self.inputs.unit_action(rows.action),
            "reward": sample.reward,
            "continues": (1 - sample.terminated.float()) * sample.delay_discount,
        }


def target_of(network: Network) -> Network:
    return copy.deepcopy(network).requires_grad_(False)


def return_bounds(reward_bounds: tuple[float, float], gamma: float) -> tuple[float, float]:
    """The range of any discounted return. It includes 0, since an episode may end."""
    return min(reward_bounds[0], 0) / (1 - gamma), max(reward_bounds[1], 0) / (1 - gamma)


def q_value(critic: nn.Module, state: Tensor, action: Tensor, frozen: bool = False) -> Tensor:
    return critic(torch.cat([state, action], -1), frozen).squeeze(-1)


def regression_loss(action: Tensor, recorded: Tensor, weight: Tensor | float = 1.0) -> Tensor:
    return (weight * (action - recorded).square().mean(-1)).mean()


@dataclass(frozen=True)
class ActorCriticSettings:
    gamma: float = setting(0.98, "discount", 0, 0.9999)
    lr_actor: float = setting(1e-3, "Adam rate of the policy", 0)
    lr_critic: float = setting(1e-3, "Adam rate of critics and value networks", 0)


class ActorCritic(Learner):
    """A deterministic policy and one Q function, each with a target. A subclass gives the loss."""

    def __init__(
        self,
        inputs: Preprocessor,
        networks: Networks,
        settings: ActorCriticSettings,
        reward_bounds: tuple[float, float],
    ) -> None:
        super().__init__(inputs)
        self.settings = settings
        self.bounds, self.best_reward = return_bounds(reward_bounds, settings.gamma), reward_bounds[1]
        self.actor = networks.actor(inputs.width, inputs.sizes.action)
        self.critic = networks.critic(inputs.width + inputs.sizes.action)
        self.target_actor, self.target_critic = target_of(self.actor), target_of(self.critic)

    def learning_rates(self) -> dict[nn.Module, float]:
        return {self.actor: self.settings.lr_actor, self.critic: self.settings.lr_critic}

    def targets(self) -> list[tuple[nn.Module, nn.Module]]:
        return [(self.actor, self.target_actor), (self.critic, self.target_critic)]

    def backup(self, batch: Batch) -> Tensor:
        next_q = q_value(self.target_critic, batch["next_state"], self.target_actor(batch["next_state"]).tanh())
        return torch.addcmul(batch["reward"], batch["continues"], next_q, value=self.settings.gamma).clamp(*self.bounds)
