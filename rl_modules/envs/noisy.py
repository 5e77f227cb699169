"""GoFAR's stochastic environment: the action executed is not quite the one chosen."""

from typing import Any

import gymnasium
import numpy as np

from mpi_utils.streams import stream

EXECUTED_ACTION = "executed_action"  # a key of info


class NoisyActions(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Adds Gaussian noise, in units of half the action range, and clips. The caller's array is left as it was."""

    def __init__(self, env: gymnasium.Env, deviation: float) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, deviation=deviation)
        gymnasium.Wrapper.__init__(self, env)
        self._deviation, self._rng = deviation, np.random.default_rng()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._rng = stream(seed, "executed actions")
        return self.env.reset(seed=seed, options=options)

    def step(self, action: np.ndarray) -> Any:
        space: Any = self.action_space
        noise = self._deviation * (space.high - space.low) / 2 * self._rng.standard_normal(space.shape)
        executed = np.clip(action + noise, space.low, space.high).astype(space.dtype)
        *outcome, info = self.env.step(executed.copy())
        return *outcome, info | {EXECUTED_ACTION: executed}
