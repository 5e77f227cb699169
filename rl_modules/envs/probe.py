"""Finds out by experiment how an environment rewards and ends, and refuses those that cannot be relabelled."""

import math
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

from her_modules.episodes import OBSERVATION_KEYS, Sizes
from mpi_utils.errors import BadInput, one_line

GOAL_KEYS = tuple(OBSERVATION_KEYS.values())
SUCCESS_KEYS = ("is_success", "success", "score/success")
_STEPS = 8


@dataclass(frozen=True)
class Contract:
    sizes: Sizes
    action_low: np.ndarray
    action_high: np.ndarray
    horizon: int
    success_key: str
    reward_bounds: tuple[float, float]  # infinite where the reward is not two-valued
    rewards_in_batches: bool
    ends_on_success: bool
    goal_columns: slice | None  # where the observation repeats the achieved goal, if it does


def probe(env: gymnasium.Env, name: str) -> Contract:
    def refuse(reason: str) -> BadInput:
        return BadInput(f"cannot train on '{name}': {reason}.")

    seen, actions = env.observation_space, env.action_space
    if not isinstance(seen, Dict) or not all(_is_vector(seen.spaces.get(key)) for key in GOAL_KEYS):
        raise refuse(f"its observation is not a dict with the flat vectors {', '.join(GOAL_KEYS)}")
    if not (isinstance(actions, Box) and _is_vector(actions) and actions.is_bounded()):
        raise refuse(f"its actions are {actions}, not a bounded continuous vector")
    if env.spec is None or not env.spec.max_episode_steps:
        raise refuse("""it has no time limit. Give one with --env-kwargs '{"max_episode_steps": 50}'""")
    if not env.has_wrapper_attr("compute_reward"):
        raise refuse("it has no compute_reward(achieved_goal, desired_goal, info)")

    achieved, goals, step_rewards, info = _random_steps(env, actions)
    success_key = next((key for key in SUCCESS_KEYS if key in info), None)
    if success_key is None:
        raise refuse(f"its info holds none of {', '.join(SUCCESS_KEYS)}")

    # Random steps seldom succeed, so add pairs at every distance from the goal, down to none.
    blends = [goals + fraction * (achieved - goals) for fraction in (1, 0.5, 0.1, 0.01, 0)]
    achieved, goals = np.concatenate(blends), np.tile(goals, (len(blends), 1))
    compute_reward = env.get_wrapper_attr("compute_reward")
    try:
        rewards = np.array([float(compute_reward(a, g, {})) for a, g in zip(achieved, goals, strict=True)])
    except (KeyError, TypeError) as error:
        raise refuse(f"its compute_reward needs more than the two goals ({one_line(error)})") from error
    if not np.allclose(rewards[:_STEPS], step_rewards, atol=1e-5):
        raise refuse("step() and compute_reward() give different rewards, so relabelled rewards would be wrong")

    two_valued = len(np.unique(rewards)) == 2
    ends = env.has_wrapper_attr("compute_terminated")
    return Contract(
        sizes=Sizes(math.prod(seen["observation"].shape or ()), goals.shape[1], actions.shape[0]),
        action_low=actions.low.astype(np.float32),
        action_high=actions.high.astype(np.float32),
        horizon=env.spec.max_episode_steps,
        success_key=success_key,
        reward_bounds=(float(rewards.min()), float(rewards.max())) if two_valued else (-math.inf, math.inf),
        rewards_in_batches=_agrees_on_batches(compute_reward, achieved, goals, rewards),
        ends_on_success=ends and bool(env.get_wrapper_attr("compute_terminated")(goals[0], goals[0], {})),
        goal_columns=_goal_columns(env),
    )


def _is_vector(space: Any) -> bool:
    return isinstance(space, Box) and len(space.shape) == 1


def _random_steps(env: gymnasium.Env, actions: Box) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
    rng = np.random.default_rng(0)
    achieved, goals, rewards = [], [], []
    for seed in range(_STEPS):
        before, _ = env.reset(seed=seed)
        goals.append(np.array(before["desired_goal"]))
        after, reward, _, _, info = env.step(rng.uniform(actions.low, actions.high).astype(actions.dtype))
        achieved.append(np.array(after["achieved_goal"]))
        rewards.append(float(reward))
    return np.array(achieved), np.array(goals), np.array(rewards), info


def _goal_columns(env: gymnasium.Env) -> slice | None:
    seen, _ = env.reset(seed=0)
    obs, achieved = seen["observation"], seen["achieved_goal"]
    windows = (slice(start, start + len(achieved)) for start in range(len(obs) - len(achieved) + 1))
    return next((window for window in windows if np.array_equal(obs[window], achieved)), None)


def _agrees_on_batches(compute_reward: Any, achieved: np.ndarray, goals: np.ndarray, singly: np.ndarray) -> bool:
    try:
        together = np.asarray(compute_reward(achieved, goals, {}))
    except (ValueError, TypeError, IndexError, AssertionError):
        return False
    return together.shape == singly.shape and np.allclose(together, singly, atol=1e-5)
