"""Finds by experiment the time limit of a task that keeps one itself, without a TimeLimit wrapper."""

from typing import cast

import gymnasium
import numpy as np

MOST_STEPS = 5000


def own_time_limit(env: gymnasium.Env) -> int | None:
    """The step at which the task first truncates an episode, if it does within `MOST_STEPS` in all.

    Doing nothing is the likeliest way to last that long. Every other episode tries random actions.
    """
    rng, actions = np.random.default_rng(0), cast(gymnasium.spaces.Box, env.action_space)
    idle, episode, length = np.clip(0, actions.low, actions.high), 0, 0
    for _ in range(MOST_STEPS):
        if not length:
            np.random.seed(episode)
            env.reset(seed=episode)
        action = rng.uniform(actions.low, actions.high) if episode % 2 else idle
        _, _, terminated, truncated, _ = env.step(action.astype(actions.dtype))
        length += 1
        if terminated:
            episode, length = episode + 1, 0
        elif truncated:
            return length
    return None
