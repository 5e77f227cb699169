"""Ways to choose actions during a rollout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch

from rl_modules.acting.action_noise import ActionNoise
from rl_modules.acting.policy import Policy
from rl_modules.acting.rollout import Behaviour
from rl_modules.envs.spec import TaskSpec
from rl_modules.envs.vector import Observation
from rl_modules.networks.goal_gap import GoalGap
from rl_modules.settings import setting

# Actions for a batch of observations. A stochastic one also takes standard normal noise.
Controller = Callable[..., np.ndarray]


@dataclass(frozen=True)
class Exploration:
    """How a policy departs from its own actions in training episodes."""

    heading = "Exploration and replay"
    exploration_noise: float = setting(
        0.2, "standard deviation of the noise on actions, in units of half the action range", 0
    )
    noise_correlation: float = setting(0.0, "correlation of the exploration noise from one step to the next", 0, 1)
    noise_power: float = setting(
        1.0,
        "raise the exploration noise to this power, keeping its sign; above 1 its tails are heavy",
        1,
        10,
        rare=True,
    )
    random_eps: float = setting(0.3, "share of exploration steps that take a random action", 0, 1, search="0:0.4")
    steer: float = setting(
        0.0,
        "share of training episodes that begin by steering the hand to the object, both of which the warm-up finds",
        0,
        1,
    )
    near_goal: float = setting(
        0.0,
        "while exploring, show the policy a point on the way to its goal, at most this far from the achieved goal; "
        "0 shows the goal itself",
        0,
        rare=True,
    )


def greedy(controller: Controller) -> Behaviour:
    act = _without_search(controller)
    return led_through(controller, lambda observation, rngs: act(observation))


def _without_search(controller: Controller) -> Controller:
    """A policy's own search tells episodes apart by their rows, and in a rollout those shift as episodes end.

    A rollout also takes actions as vectors, whatever their shape in the task.
    """
    is_plain = all(getattr(controller, name, None) is None for name in ("waypoints", "action_shape", "first_choice"))
    return controller if is_plain else cast(Any, controller).without_search


def led_through(controller: Controller, behaviour: Behaviour) -> Behaviour:
    """Where the controller has sub-goals or waypoints, the behaviour is shown each of those in turn."""
    if not (guide := getattr(controller, "sub_goals", None) or getattr(controller, "waypoints", None)):
        return behaviour
    cycle = guide.cycling()
    return lambda observation, rngs: behaviour(observation | {"desired_goal": cycle(observation, rngs)}, rngs)


def idle(spec: TaskSpec) -> Behaviour:
    """Does nothing: the baseline that every score is shown beside."""
    return lambda observation, rngs: np.tile(spec.actions.idle, (len(rngs), 1))


def uniform(spec: TaskSpec) -> Behaviour:
    low, width = spec.actions.low, spec.actions.high - spec.actions.low
    return lambda observation, rngs: low + width * np.array([rng.random(len(low)) for rng in rngs])


def aiming_near(controller: Controller, distance: float, rotations: Sequence[str] = ()) -> Controller:
    """Shows the controller a goal on the way to the real one. Hindsight teaches near goals long before far ones.

    `rotations` are as in --goal-rotations.
    """
    controller = _without_search(controller)

    def act(observation: Observation, *noise: np.ndarray) -> np.ndarray:
        achieved, goal = (torch.tensor(observation[key]) for key in ("achieved_goal", "desired_goal"))
        near = GoalGap(rotations, goal.shape[1]).on_the_way(achieved, goal, distance)
        return controller(observation | {"desired_goal": near.numpy()}, *noise)

    return act


def exploring(
    controller: Controller,
    spec: TaskSpec,
    noise: float,
    random_share: float,
    correlation: float = 0.0,
    stochastic: bool = False,
    fade: Callable[[], float] = lambda: 1.0,
    power: float = 1.0,
) -> Behaviour:
    """A uniform action with probability `random_share`, else Gaussian noise in units of half the action range.

    A stochastic controller samples its action with the same draw, so `correlation` holds for it too.
    `fade` gives the present factor of both `noise` and `random_share`.
    The noise is raised to `power`, keeping its sign: above 1, most of an action stays precise and a little goes far.
    """
    controller, low, high = _without_search(controller), spec.actions.low, spec.actions.high
    deviation = noise * (high - low) / 2
    source = ActionNoise(len(low), correlation, spec.horizon if spec.batch_size else 1)

    def act(observation: Observation, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        (draws, uniforms), left = source(rngs), fade()
        offset = left * deviation * (draws * abs(draws) ** (power - 1))
        noisy = (controller(observation, draws) if stochastic else controller(observation)) + offset
        chance, at_random = np.hsplit(uniforms, [1])
        return np.where(chance < left * random_share, low + (high - low) * at_random, np.clip(noisy, low, high))

    return act


def exploration(policy: Policy, spec: TaskSpec, config: Exploration, fade: Callable[[], float]) -> Behaviour:
    """The policy with the noise that the settings ask for."""
    rotations = policy.inputs.settings.goal_rotations
    controller = aiming_near(policy, config.near_goal, rotations) if config.near_goal else policy
    noise = (config.exploration_noise, config.random_eps, config.noise_correlation)
    return exploring(controller, spec, *noise, policy.is_stochastic, fade, config.noise_power)
