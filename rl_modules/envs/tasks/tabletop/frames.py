"""Scenes for an encoder to learn from. They are kept as joint positions and rendered when asked for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mpi_utils.streams import stream
from rl_modules.envs.tasks.tabletop.env import Tabletop
from rl_modules.envs.vector import Observation

_EVERY, _STEPS = 3, 60
FRAMES_PER_EPISODE = _STEPS // _EVERY


class Frames(NamedTuple):
    positions: np.ndarray  # [frames, joints]
    colours: np.ndarray  # [frames, objects]
    achieved: np.ndarray  # [frames, goal] the true rows
    goal_positions: np.ndarray
    goal: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Frames"]) -> "Frames":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select(self, which: np.ndarray | slice) -> "Frames":
        return Frames(*(column[which] for column in self))


def random_episode(table: Tabletop, seed: int, purpose: str, number: int) -> Frames:
    """Frames of one episode of uniform actions."""
    tables, rng, frames = table.batch(_STEPS), stream(seed, purpose, number), []
    seen: Observation = tables.reset([rng])[0]
    for step in range(_STEPS):
        if step % _EVERY == 0:
            now, wanted = (table.physics.positions(states).copy() for states in (tables.states, tables.goal_states))
            frames.append(Frames(now, tables.colours, seen["achieved_goal"][None], wanted, seen["desired_goal"][None]))
        seen = tables.step([0], rng.uniform(-1, 1, (1, 2)))[0][0]
    return Frames.join(frames)
