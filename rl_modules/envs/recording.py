"""Records the episodes that a person or a script plays, as a dataset."""

import os
from typing import Any

import gymnasium
import numpy as np

from her_modules.episodes import GOAL_REWARD, OBSERVATION_KEYS, OUTCOME, Episodes
from mpi_utils.paths import user_path
from offline_data.recording import Recording
from rl_modules.envs.catalog import as_trained_on
from rl_modules.envs.flat_layout import flattened
from rl_modules.envs.goal_columns import end_to_end
from rl_modules.envs.info import INTERVENTION
from rl_modules.envs.probe import refusing
from rl_modules.envs.spec import declared_spec
from rl_modules.envs.vector import StepResult
from rl_modules.envs.without_goal import WithoutGoal


class RecordEpisodes(gymnasium.Wrapper):
    """Stores each episode in `folder` as it ends, after any that were recorded there before.

    An episode that `reset` or `close` cuts short is stored too, unless `discard` came first. The folder is a whole
    dataset at every moment, so a kill loses only the episode that is under way.
    """

    def __init__(self, env: gymnasium.Env, folder: str | os.PathLike[str]) -> None:
        super().__init__(env)
        name = env.spec.id if env.spec else type(env.unwrapped).__name__
        self._trained_on = as_trained_on(env, name)
        with refusing(name):
            self._spec = declared_spec(self._trained_on, 1, None)
        self._recording: Recording | None = Recording(user_path(os.fspath(folder)), self._spec.sizes)
        self._rows: list[dict[str, np.ndarray]] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._store()
        observation, info = self.env.reset(seed=seed, options=options)
        self._rows = [self._row(observation)]
        return observation, info

    def step(self, action: Any) -> StepResult:
        chosen = self._spec.actions.as_vector(action)
        observation, reward, terminated, truncated, info = self.env.step(action)
        if self._rows:
            taken = info.get(INTERVENTION)
            self._rows[-1]["action"] = chosen if taken is None else self._spec.actions.as_vector(taken)
            self._rows[-1]["outcome"][GOAL_REWARD] = np.asarray(reward, float).item()
            self._rows.append(self._row(observation))
        if terminated or truncated:
            self._store(bool(terminated and not truncated))
        return observation, reward, terminated, truncated, info

    def discard(self) -> None:
        """Forgets the episode that is under way. Recording goes on at the next `reset`."""
        self._rows = []

    def close(self) -> None:
        try:
            if self._recording:
                self._store()
                self._recording.close()
        finally:
            self._recording = None
            super().close()

    def _row(self, observation: Any) -> dict[str, np.ndarray]:
        row = {name: np.zeros(width, np.float32) for name, width in self._spec.columns.items()}
        row["outcome"] = np.zeros(len(OUTCOME), np.float32)
        if isinstance(view := self._trained_on, WithoutGoal):
            return row | {"obs": end_to_end(view.goal_columns.leaves, observation).astype(np.float32)}
        if (layout := getattr(view, "flat_layout", None)) and view is not self.env:
            observation = flattened(layout, observation)
        return row | {name: np.array(observation[key], np.float32) for name, key in OBSERVATION_KEYS.items()}

    def _store(self, terminated: bool = False) -> None:
        rows, self._rows = self._rows, []
        if len(rows) > 1 and self._recording:
            columns = {name: np.array([row[name] for row in rows]) for name in self._spec.sizes.stored}
            self._recording.add(Episodes.packed(columns, np.array([len(rows) - 1]), np.array([terminated])))
