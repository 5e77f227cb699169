"""Finds out by experiment how an environment takes its seeds, and whether copies can coexist."""

import copy
import inspect
import random
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import gymnasium
import numpy as np

from rl_modules.envs.reward_probe import Unusable
from rl_modules.envs.spec import GOAL_KEYS
from rl_modules.envs.vector import Observation

_STEPS = 5


def require_gymnasium_api(env: gymnasium.Env, may_step: bool = True) -> None:
    """Old gym's ways would otherwise fail deep inside a wrapper."""
    try:
        inspect.signature(env.unwrapped.reset).bind(seed=0, options=None)
    except TypeError as error:
        raise Unusable(
            "its reset must be reset(self, *, seed=None, options=None), and return (observation, info)"
        ) from error
    with suppress(Exception):  # a wrapper may have to prepare the task. The checks below name any fault
        env.reset(seed=0)
    first = env.unwrapped.reset(seed=0)
    if not isinstance(first, tuple) or len(first) != 2:
        raise Unusable("its reset must return (observation, info), as in Gymnasium")
    (actions := copy.deepcopy(env.unwrapped.action_space)).seed(0)
    if may_step and len(env.unwrapped.step(actions.sample())) != 5:
        raise Unusable("its step must return (observation, reward, terminated, truncated, info), as in Gymnasium")
    for key, seen in env.reset(seed=0)[0].items() if isinstance(env.observation_space, gymnasium.spaces.Dict) else ():
        if key in GOAL_KEYS and np.shape(seen) != (declared := cast(Any, env.observation_space)[key].shape):
            raise Unusable(
                f"its {key} has shape {np.shape(seen)}, and its observation_space says {declared}. Make them agree"
            )


@dataclass(frozen=True)
class Seeding:
    """Resets an environment so that a seed decides its episode, even if it draws from the global generators."""

    bits: int = 63

    @classmethod
    def of(cls, env: gymnasium.Env) -> "Seeding":
        try:
            env.reset(seed=2**63 - 1)
        except (ValueError, OverflowError, TypeError):  # numpy's global generator, and many simulators, take 32 bits
            return cls(31)
        return cls()

    def reset(self, env: gymnasium.Env, seed: int, options: dict[str, Any] | None = None) -> Observation:
        np.random.seed(seed % 2**32)
        random.seed(seed)
        observation: Observation = env.reset(seed=seed % 2**self.bits, **({"options": options} if options else {}))[0]
        return observation


def repeats(env: gymnasium.Env, seeding: Seeding, beside: gymnasium.Env | None = None) -> bool:
    """Whether a short episode comes out the same again, the second time with another copy running `beside` it."""

    def played(*envs: gymnasium.Env) -> np.ndarray:
        rng, actions = np.random.default_rng(0), cast(gymnasium.spaces.Box, env.action_space)
        seen = [
            [np.hstack([first[key] for key in GOAL_KEYS])]
            for seed, each in enumerate(envs)
            for first in [seeding.reset(each, seed)]
        ]
        for action in rng.uniform(actions.low, actions.high, (_STEPS, *actions.shape)).astype(actions.dtype):
            outcomes = [each.step(action.copy()) for each in envs]
            seen[0].append(np.hstack([outcomes[0][0][key] for key in GOAL_KEYS]))
            if any(outcomes[0][2:4]):
                break
            if beside and any(outcomes[-1][2:4]):
                seeding.reset(beside, 1)
        return np.array(seen[0])

    alone, again = played(env), played(env, *([beside] if beside else []))
    return alone.shape == again.shape and bool(np.allclose(alone, again, rtol=1e-5, atol=1e-7))
