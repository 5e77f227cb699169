"""Finds out by experiment how an environment rewards and ends, and refuses those that cannot be relabelled."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from her_modules.episodes import OUTCOME
from mpi_utils.errors import BadInput
from rl_modules.envs.functions import time_limit
from rl_modules.envs.info import SUCCESS_KEYS, InfoLayout
from rl_modules.envs.reward_probe import (
    GoalFunction,
    RewardFacts,
    Trial,
    Unusable,
    pays_as_computed,
    probe_reward,
    tolerant,
)
from rl_modules.envs.spec import TaskSpec
from rl_modules.envs.time_limit import MOST_STEPS, own_time_limit
from rl_modules.envs.vector import Observation
from rl_modules.envs.wrappers import require_goals_as_computed

_STEPS_FOR_A_SCALE = 100
_STEPS, _PATH_STEPS, _MOST_STEPS_TO_A_SUCCESS = 8, 4, 1500


@dataclass(frozen=True)
class Contract:
    """How a goal task rewards and ends, as probing found it. Relabelling relies on this."""

    compute_reward: GoalFunction  # the task's, in a form that takes flat goals
    probed: bool = False  # if not, nothing below is known
    success_key: str = ""  # "" where the best reward stands for success, or a task without a goal reports none
    reward_bounds: tuple[float, float] = (-math.inf, math.inf)  # infinite where unknown
    rewards_in_batches: bool = False
    two_valued: bool = False  # whether the reward is sparse: it has two levels or a few, and the best means success
    ends_on_success: bool = False
    ends_with_best_reward: bool = False
    info: InfoLayout = field(default_factory=InfoLayout)
    compute_terminated: GoalFunction | None = None  # the task's, only if it takes batches


def unprobed(env: gymnasium.Env) -> Contract:
    """It sends the task no action. Episodes can be played and scored with it, but not relabelled."""
    function = require_compute_reward(env)

    def compute_reward(achieved: np.ndarray, goal: np.ndarray, info: dict[str, Any]) -> Any:
        return tolerant(function, Trial(achieved, goal, goal, math.nan, info))(achieved, goal, info)

    return Contract(compute_reward)


@contextmanager
def refusing(name: str) -> Iterator[None]:
    try:
        yield
    except Unusable as reason:
        raise BadInput(f"cannot train on '{name}': {reason}. See docs/your-own-task.md.") from reason


def probe(env: gymnasium.Env, judge: gymnasium.Env, spec: TaskSpec) -> tuple[TaskSpec, Contract]:
    """The spec with what the task did not declare, and its contract.

    `judge` is a copy that is never stepped again, whose reward function is then the one to use.
    """
    actions = env.action_space
    assert isinstance(actions, Box)
    if not (limit := time_limit(env) or own_time_limit(env)):
        raise Unusable(
            f"it has no time limit, or does not set `truncated` within {MOST_STEPS:,} steps. "
            """Give the length of its episodes, as in --env-kwargs '{"max_episode_steps": 50}'"""
        )
    reward = require_compute_reward(env)
    if spec.goal is None:
        spec = replace(spec, time_limit=limit).with_columns(outcome=len(OUTCOME))
        trials, _ = _random_steps(env, actions, 1)
        return spec, Contract(reward, probed=True, success_key=_success_key(trials), rewards_in_batches=True)
    trials, steps_explained = _random_steps(env, actions)
    reward = tolerant(judge.get_wrapper_attr("compute_reward"), trials[0])
    require_goals_as_computed(env, trials[0].info)
    success_key = _success_key(trials)
    terminated = own_compute_terminated(judge, trials[0])
    facts = probe_reward(reward, terminated, trials)
    if not steps_explained:
        _require_same_scale(env, actions, reward)
    if not (success_key or facts.is_sparse):
        kind = "depends on info" if facts.info.width else "is dense"
        raise Unusable(
            f"its reward {kind}, and its info holds none of {', '.join(SUCCESS_KEYS)}. Have every step() give one"
        )
    if facts.is_sparse and facts.bounds[1] > 0 and not terminated and _ends_when_paid(env, actions, facts.bounds[1]):
        facts = facts._replace(ends_on_success=True, ends_with_best_reward=True)
    path = _random_path(env, actions)
    goal = replace(spec.goal, found_columns=_goal_columns(path), found_at_reset=_goal_columns(path[:1]))
    spec = replace(spec, goal=goal, time_limit=limit).with_columns(info=facts.info.width, outcome=len(OUTCOME))
    return spec, contract_of(facts, reward, success_key)


def contract_of(facts: RewardFacts, reward: GoalFunction, success_key: str) -> Contract:
    return Contract(
        facts.in_batches or reward,
        probed=True,
        success_key=success_key,
        reward_bounds=facts.bounds,
        rewards_in_batches=bool(facts.in_batches),
        two_valued=facts.is_sparse,
        ends_on_success=facts.ends_on_success,
        ends_with_best_reward=facts.ends_with_best_reward,
        info=facts.info,
        compute_terminated=facts.ends_in_batches,
    )


def require_compute_reward(env: gymnasium.Env) -> GoalFunction:
    if not env.has_wrapper_attr("compute_reward"):
        raise Unusable("it has no compute_reward(achieved_goal, desired_goal, info). Add it, and have step() call it")
    function: GoalFunction = env.get_wrapper_attr("compute_reward")
    return function


def _success_key(trials: list[Trial]) -> str:
    return next((key for key in SUCCESS_KEYS if all(key in trial.info for trial in trials)), "")


def _random_steps(env: gymnasium.Env, actions: Box, count: int = _STEPS) -> tuple[list[Trial], int]:
    """Some first steps, and how many of them paid what compute_reward gave straight afterwards."""
    rng, trials, explained = np.random.default_rng(0), [], 0
    for seed in range(count):
        np.random.seed(seed)
        goal = np.array(env.reset(seed=seed)[0]["desired_goal"])
        after, reward, _, _, info = env.step(rng.uniform(actions.low, actions.high).astype(actions.dtype))
        achieved, next_goal = np.array(after["achieved_goal"]), np.array(after["desired_goal"])
        trials.append(Trial(achieved, goal, next_goal, np.asarray(reward, float).item(), dict(info)))
        explained += pays_as_computed(env.get_wrapper_attr("compute_reward"), trials[-1])
    return trials, explained


def _require_same_scale(env: gymnasium.Env, actions: Box, reward: GoalFunction) -> None:
    """Refuses a step() that pays compute_reward shifted or scaled. Any other difference is an extra reward."""
    trials, _ = _random_steps(env, actions, _STEPS_FOR_A_SCALE)
    computed = np.array([[1, float(reward(trial.achieved, trial.goal, trial.info))] for trial in trials])
    paid = np.array([trial.reward for trial in trials])
    if np.isfinite([*paid, *computed[:, 1]]).all() and np.allclose(
        computed @ np.linalg.lstsq(computed, paid, rcond=None)[0], paid, atol=1e-5
    ):
        raise Unusable(
            f"step() and compute_reward() give different rewards ({paid[0]:.3g} and {computed[0, 1]:.3g}), as when "
            "a wrapper shifts or scales the reward, so relabelled rewards would be wrong. "
            "Have step() return compute_reward(achieved_goal, desired_goal, info), in any wrapper too"
        )


def _random_path(env: gymnasium.Env, actions: Box) -> list[Observation]:
    """The observations of an episode's first few steps."""
    rng, path = np.random.default_rng(0), [copy.deepcopy(env.reset(seed=0)[0])]
    for _ in range(_PATH_STEPS):
        seen, _, terminated, truncated, _ = env.step(rng.uniform(actions.low, actions.high).astype(actions.dtype))
        path.append(copy.deepcopy(seen))
        if terminated or truncated:
            break
    return path


def _ends_when_paid(env: gymnasium.Env, actions: Box, best_reward: float) -> bool:
    """Whether the first success that random actions meet ends its episode. False if they meet none."""
    rng, ended = np.random.default_rng(0), True
    for step in range(_MOST_STEPS_TO_A_SUCCESS):
        if ended:
            np.random.seed(step)
            env.reset(seed=step)
        _, reward, terminated, truncated, _ = env.step(rng.uniform(actions.low, actions.high).astype(actions.dtype))
        if reward == best_reward:
            return bool(terminated)
        ended = terminated or truncated
    return False


def own_compute_terminated(env: gymnasium.Env, trial: Trial) -> GoalFunction | None:
    """GoalEnv declares it, and many of its subclasses leave it out."""
    with suppress(AttributeError, NotImplementedError):
        function: GoalFunction = env.get_wrapper_attr("compute_terminated")
        with suppress(KeyError):
            if function(trial.achieved, trial.goal, trial.info) is None:
                return None
        return function
    return None


def _goal_columns(observations: list[Observation]) -> slice | None:
    obs, achieved = (np.array([seen[key] for seen in observations]) for key in ("observation", "achieved_goal"))
    width = achieved.shape[1]
    windows = (slice(start, start + width) for start in range(obs.shape[1] - width + 1))
    return next((window for window in windows if np.array_equal(obs[:, window], achieved)), None)
