"""Finds out by experiment how an environment rewards and ends, and refuses those that cannot be relabelled."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

from her_modules import old_names
from her_modules.episodes import OBSERVATION_KEYS, Sizes
from mpi_utils.errors import BadInput
from rl_modules.envs.functions import time_limit
from rl_modules.envs.info import InfoLayout
from rl_modules.envs.reward_probe import GoalFunction, Trial, Unusable, probe_reward

GOAL_KEYS = tuple(OBSERVATION_KEYS.values())
SUCCESS_KEYS = ("is_success", "success", "score/success")
_STEPS = 8


@dataclass(frozen=True)
class TaskSpec:
    """What probing found out about a task: its sizes and bounds, and how it rewards and ends."""

    sizes: Sizes
    action_low: np.ndarray
    action_high: np.ndarray
    horizon: int  # in actions
    success_key: str
    reward_bounds: tuple[float, float]  # infinite where unknown
    rewards_in_batches: bool
    ends_on_success: bool
    goal_columns: slice | None  # where the observation repeats the achieved goal, if it does
    two_valued: bool = False  # whether the best reward means success
    ends_with_best_reward: bool = False
    info: InfoLayout = field(default_factory=InfoLayout)


def probe(env: gymnasium.Env, name: str) -> TaskSpec:
    try:
        return _probe(env)
    except Unusable as reason:
        raise BadInput(f"cannot train on '{name}': {reason}. See docs/your-own-task.md.") from reason


def _probe(env: gymnasium.Env) -> TaskSpec:
    sizes, actions = _sizes(env.observation_space, env.action_space), env.action_space
    assert isinstance(actions, Box)
    if not (limit := time_limit(env)):
        raise Unusable("""it has no time limit. Give one with --env-kwargs '{"max_episode_steps": 50}'""")
    if not env.has_wrapper_attr("compute_reward"):
        raise Unusable("it has no compute_reward(achieved_goal, desired_goal, info). Add it, and have step() call it")
    trials = _random_steps(env, actions)
    success_key = next((key for key in SUCCESS_KEYS if all(key in trial.info for trial in trials)), None)
    if success_key is None:
        raise Unusable(f"its info holds none of {', '.join(SUCCESS_KEYS)}. Have every step() give one")
    facts = probe_reward(env.get_wrapper_attr("compute_reward"), _compute_terminated(env, trials[0]), trials)
    return TaskSpec(
        sizes=sizes,
        action_low=actions.low.astype(np.float32),
        action_high=actions.high.astype(np.float32),
        horizon=limit,
        success_key=success_key,
        reward_bounds=facts.bounds,
        rewards_in_batches=facts.in_batches,
        ends_on_success=facts.ends_on_success,
        goal_columns=_goal_columns(env),
        two_valued=facts.two_valued,
        ends_with_best_reward=facts.ends_with_best_reward,
        info=facts.info,
    )


def _sizes(seen: Any, actions: Any) -> Sizes:
    if not isinstance(seen, Dict) or not all(key in seen.spaces for key in GOAL_KEYS):
        ours = """, as --env-kwargs '{"projected": true}' does""" if isinstance(seen, Box) else ""
        raise Unusable(f"its observation is not a dict of {', '.join(GOAL_KEYS)}. Wrap it in one that is{ours}")
    for key in GOAL_KEYS:
        if not _is_vector(seen[key]):
            kind = "nested" if isinstance(seen[key], Dict) else str(seen[key])
            raise Unusable(
                f"its {key} is {kind}, not a flat vector. Flatten it in a wrapper with its own compute_reward"
            )
    obs, achieved, goal = (math.prod(seen[key].shape or ()) for key in GOAL_KEYS)
    if achieved != goal:
        raise Unusable(f"its achieved goal has {achieved} values and its desired goal {goal}. Make them alike")
    if not (_is_vector(actions) and actions.is_bounded() and actions.dtype.kind == "f"):
        raise Unusable(
            f"its actions are {actions}, not a bounded continuous vector. Map a Box onto them in an ActionWrapper"
        )
    if (actions.low == actions.high).any():
        raise Unusable("one of its actions has equal bounds. Leave that one out in an ActionWrapper")
    return Sizes(obs, goal, actions.shape[0])


def _is_vector(space: Any) -> bool:
    return isinstance(space, Box) and len(space.shape) == 1


def _random_steps(env: gymnasium.Env, actions: Box) -> list[Trial]:
    rng, trials = np.random.default_rng(0), []
    for seed in range(_STEPS):
        goal = np.array(env.reset(seed=seed)[0]["desired_goal"])
        after, reward, _, _, info = env.step(rng.uniform(actions.low, actions.high).astype(actions.dtype))
        achieved, next_goal = np.array(after["achieved_goal"]), np.array(after["desired_goal"])
        trials.append(Trial(achieved, goal, next_goal, float(reward), dict(info)))
    return trials


def _compute_terminated(env: gymnasium.Env, trial: Trial) -> GoalFunction | None:
    """GoalEnv declares it, and many of its subclasses leave it out."""
    with suppress(AttributeError, NotImplementedError):
        function: GoalFunction = env.get_wrapper_attr("compute_terminated")
        with suppress(KeyError):
            if function(trial.achieved, trial.goal, trial.info) is None:
                return None
        return function
    return None


def _goal_columns(env: gymnasium.Env) -> slice | None:
    seen, _ = env.reset(seed=0)
    obs, achieved = seen["observation"], seen["achieved_goal"]
    windows = (slice(start, start + len(achieved)) for start in range(len(obs) - len(achieved) + 1))
    return next((window for window in windows if np.array_equal(obs[window], achieved)), None)


old_names.keep_in(globals())
