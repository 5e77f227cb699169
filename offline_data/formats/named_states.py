"""What the formats of robot learning share: states under names, rewards perhaps, and no goals."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from her_modules.episodes import GOAL_REWARD, OUTCOME
from mpi_utils.errors import BadInput
from offline_data.dataset import Dataset, from_arrays, lost_steps, without_goals


class NamedEpisode(NamedTuple):
    """Each array has a row for each step. The states may have one more."""

    states: dict[str, np.ndarray]
    actions: np.ndarray
    rewards: np.ndarray | None


def dataset_of(path: Path, format: str, episodes: list[NamedEpisode], left_out: list[str]) -> Dataset:
    """Its observation is all the states, end to end. `left_out` are the names of those that are no vectors."""
    if not (usable := [each for each in episodes if min(map(len, each.states.values()), default=2) > 1]):
        raise BadInput(f"{path} holds no episode of two observations or more.")
    if not (names := list(usable[0].states)):
        raise BadInput(
            f"{path} holds no state columns. Images are not read, and it has {', '.join(left_out) or 'none'}."
        )
    arrays = []
    for states, actions, _ in usable:
        whole = np.hstack([states[name] for name in names])
        arrays.append(without_goals(whole, actions[: len(whole) - 1] if len(actions) == len(whole) else actions))
    packed = from_arrays(path, arrays)
    rewards = [
        each.rewards[:steps] for each, steps in zip(usable, packed.lengths, strict=True) if each.rewards is not None
    ]
    if len(rewards) == len(usable):
        outcome = np.zeros((len(packed.obs), len(OUTCOME)), np.float32)
        outcome[packed.step_rows(), GOAL_REWARD] = np.concatenate(rewards).ravel()
        packed = replace(packed, outcome=outcome)
    ends = np.cumsum([0, *(usable[0].states[name].shape[1] for name in names)]).tolist()
    notes = [f"{path}: images are not read, so {', '.join(left_out)} are left out"] * bool(left_out)
    notes += [lost_steps(path)] * (packed.steps < sum(len(each.actions) for each in episodes))
    dataset = Dataset(packed, path, format, {}, tuple(notes), has_goals=False)
    dataset.leaves.update({(name,): ("obs", slice(*ends[at : at + 2])) for at, name in enumerate(names)})
    return dataset
