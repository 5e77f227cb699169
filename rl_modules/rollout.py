"""Plays episodes, several environments to one policy call. Training, evaluation and datasets all use this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from her_modules.episodes import COLUMNS, OBSERVATION_KEYS, Episodes
from mpi_utils.streams import stream
from rl_modules.envs.task import Task

Observation = dict[str, np.ndarray]
# Actions [envs, action] for a batch of observations. Row i may draw from generator i only.
Behaviour = Callable[[Observation, Sequence[np.random.Generator]], np.ndarray]

# More environments at once save little policy time and cost a model each.
MAX_ENVS = 10


@dataclass(frozen=True)
class Played:
    episodes: Episodes
    success: np.ndarray  # [episodes, horizon] after each step; False past the episode's end
    env_return: np.ndarray  # [episodes]

    @classmethod
    def join(cls, parts: Sequence["Played"]) -> "Played":
        return cls(
            Episodes.join([part.episodes for part in parts]),
            np.concatenate([part.success for part in parts]),
            np.concatenate([part.env_return for part in parts]),
        )


def play(task: Task, behaviour: Behaviour, seed: int, purpose: str, indices: range) -> Played:
    """Episode i draws its start, its goal and its exploration from (seed, purpose, i) alone."""
    groups = [indices[at : at + MAX_ENVS] for at in range(0, len(indices), MAX_ENVS)] or [indices]
    return Played.join([_play_together(task, behaviour, [stream(seed, purpose, i) for i in group]) for group in groups])


def _play_together(task: Task, behaviour: Behaviour, rngs: list[np.random.Generator]) -> Played:
    contract, count = task.contract, len(rngs)
    envs = task.envs(count)
    columns = {name: np.zeros((count, contract.horizon + 1, contract.sizes.of(name)), np.float32) for name in COLUMNS}
    success = np.zeros((count, contract.horizon), bool)
    env_return, lengths, terminated = np.zeros(count), np.zeros(count, np.int64), np.zeros(count, bool)

    def record(episode: int, row: int, observation: Observation) -> None:
        for name, key in OBSERVATION_KEYS.items():
            columns[name][episode, row] = observation[key]

    for episode, (env, rng) in enumerate(zip(envs, rngs, strict=True)):
        record(episode, 0, env.reset(seed=int(rng.integers(2**63)))[0])

    running = list(range(count))
    for step in range(contract.horizon):
        if not running:
            break
        seen = {key: columns[name][running, step] for name, key in OBSERVATION_KEYS.items()}
        columns["action"][running, step] = behaviour(seen, [rngs[episode] for episode in running])
        for episode in running.copy():
            # A copy, since an environment may change its argument.
            action = columns["action"][episode, step].copy()
            observation, reward, terminated[episode], truncated, info = envs[episode].step(action)
            record(episode, step + 1, observation)
            success[episode, step] = info[contract.success_key]
            env_return[episode] += float(reward)
            lengths[episode] += 1
            if terminated[episode] or truncated:
                running.remove(episode)

    flat = {name: column.reshape(-1, column.shape[2]) for name, column in columns.items()}
    starts = np.arange(count) * (contract.horizon + 1)
    return Played(
        Episodes(**flat, starts=starts, lengths=lengths, terminated=terminated, dropped=0), success, env_return
    )
