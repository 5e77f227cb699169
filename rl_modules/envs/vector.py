"""Several episodes of one task, stepped together."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import gymnasium
import numpy as np

Observation = dict[str, np.ndarray]
StepResult = tuple[Observation, Any, Any, Any, dict[str, Any]]
WHOLE_BATCH = "whole_batch"  # an option of a batched simulator's reset


class VectorEnv(Protocol):
    """Steps several episodes, as that many Gymnasium environments would. `actions` is [episodes, action]."""

    def reset(self, seeds: Sequence[int]) -> list[Observation]: ...

    def step(self, episodes: Sequence[int], actions: np.ndarray) -> "list[StepResult] | Stacked": ...


@dataclass(frozen=True)
class OneByOne:
    envs: Sequence[gymnasium.Env]
    start: Callable[[gymnasium.Env, int], Observation]

    def reset(self, seeds: Sequence[int]) -> list[Observation]:
        return [self.start(env, seed) for env, seed in zip(self.envs, seeds, strict=True)]

    def step(self, episodes: Sequence[int], actions: np.ndarray) -> list[StepResult]:
        return [self.envs[episode].step(action) for episode, action in zip(episodes, actions, strict=True)]


@dataclass(frozen=True)
class Stacked:
    """Some `rows` of a whole batch's step. It reads as a list of their single steps, which are made on demand."""

    whole: StepResult
    rows: np.ndarray

    def __getitem__(self, index: int) -> StepResult:
        row, (*parts, info) = self.rows[index], self.whole
        seen, reward, terminated, truncated = each_array(lambda part: part[row] if np.ndim(part) else part, parts)
        own = {key: values[row] for key, values in info.items() if isinstance(values, np.ndarray) and values.ndim}
        # Gymnasium says in `_key` which copies have given `key`.
        own = {key: value for key, value in own.items() if not key.startswith("_") and own.get(f"_{key}", True)}
        return seen, reward, bool(terminated), bool(truncated), own

    def __iter__(self) -> Iterator[StepResult]:
        return map(self.__getitem__, range(len(self.rows)))

    def of(self, values: Any) -> np.ndarray:
        """These rows of a part of `whole`. A wrapper may have given one value for all."""
        return np.asarray(values[self.rows] if np.ndim(values) else np.full(len(self.rows), values))


class InABatch:
    """Steps episodes as some of the copies of a batched simulator, while any others do nothing.

    A seed's remainder by the number of copies chooses the copy. Its quotient seeds the batch, and is the same in all.
    """

    def __init__(self, env: gymnasium.Env, copies: int, start: Callable[..., Observation], idle: np.ndarray) -> None:
        self._env, self._start, self._idle = env, start, np.tile(idle, (copies, 1))

    def reset(self, seeds: Sequence[int]) -> list[Observation]:
        batch, self._rows = seeds[0] // len(self._idle), np.array(seeds) % len(self._idle)
        seen = self._start(self._env, batch, {WHOLE_BATCH: True})
        return [{key: values[row] for key, values in seen.items()} for row in self._rows]

    def step(self, episodes: Sequence[int], actions: np.ndarray) -> Stacked:
        rows, all_actions = self._rows[episodes], self._idle.copy()
        all_actions[rows] = actions
        return Stacked(self._env.step(all_actions), rows)


def each_array(function: Callable[..., Any], nested: Any, *alike: Any) -> Any:
    """Applies the function to each leaf of nested dicts and tuples, with the same leaves of those that are `alike`."""
    if isinstance(nested, Mapping):
        return {key: each_array(function, part, *(other[key] for other in alike)) for key, part in nested.items()}
    if isinstance(nested, tuple | list):
        return tuple(each_array(function, *parts) for parts in zip(nested, *alike, strict=True))
    return function(nested, *alike)
