"""One of OGBench's own environments, with all of its randomness under the seed of an episode."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from mpi_utils.errors import require_extra
from rl_modules.envs.tasks.ogbench.datasets import OGBenchDataset


class Simulator:
    """`reset(seed)` does not repeat OGBench's episodes: it also draws from its action space, and from numpy's global
    generator. Call `env`, and any oracle, only within `own_randomness`.
    """

    def __init__(self, dataset: OGBenchDataset, **arguments: Any) -> None:
        require_extra("ogbench", dataset.id, "ogbench")
        with warnings.catch_warnings(action="ignore"):  # of there being no display, and of its spaces' number types
            import ogbench  # noqa: F401

            wrapped: Any = gymnasium.make(f"{dataset.environment}-v0", disable_env_checker=True, **arguments)
            self.env = wrapped.unwrapped
            self.actions = self.env.action_space
        self._bits = np.random.PCG64(0)
        if dataset.is_maze:
            Path(self.env.fullpath).unlink()  # its model, which it would leave in the temporary folder
        else:  # an arm builds a new, unseeded space whenever it is asked for one
            self.env.__class__ = type(type(self.env).__name__, (type(self.env),), {"action_space": self.actions})

    def reset(self, rng: np.random.Generator, **options: Any) -> tuple[np.ndarray, dict[str, Any]]:
        own, of_actions, of_numpy = rng.integers(2**63, size=3).tolist()
        self.actions.seed(of_actions)
        self._bits = np.random.PCG64(of_numpy)
        with self.own_randomness():
            observation, info = self.env.reset(seed=own, options=options)
        return observation, info

    @contextmanager
    def own_randomness(self) -> Iterator[None]:
        """Lends numpy's global generator this episode's stream, so that copies which run side by side share none."""
        shared = get_bit_generator()
        set_bit_generator(self._bits)
        try:
            yield
        finally:
            set_bit_generator(shared)
