"""Exploration that a physical machine can bear."""

from collections.abc import Callable, Sequence

import numpy as np

from rl_modules.acting.rollout import Behaviour
from rl_modules.envs.spec import ActionSpace
from rl_modules.envs.vector import Observation

_FIRST_REACH, _EPISODES_TO_FULL_REACH = 0.2, 20
_KEPT = 0.5  # of the last action's departure


def gentle(
    exploring: Behaviour, greedy: Behaviour, actions: ActionSpace, episodes_played: Callable[[], int]
) -> Behaviour:
    """Departs from `greedy` towards what `exploring` would do: smoothly, and in the first episodes only a little.

    It plays one episode at a time, and the departure of each starts from nothing.
    """
    episode: np.random.Generator | None = None
    departure = np.zeros(1)

    def act(seen: Observation, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        nonlocal episode, departure
        own, kept = greedy(seen, rngs), _KEPT * departure * (rngs[0] is episode)
        episode, departure = rngs[0], kept + (1 - _KEPT) * (exploring(seen, rngs) - own)
        reach = np.interp(episodes_played(), (0, _EPISODES_TO_FULL_REACH), (_FIRST_REACH, 1))
        return np.clip(own + reach * departure, actions.low, actions.high)

    return act
