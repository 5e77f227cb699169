"""D4RL's layout (Fu et al. 2020, arXiv 2004.07219), as npz or HDF5: one row for each step, and no goals.

It is only read. An episode ends at a row of `terminals`, if the task ended it, or of `timeouts`.
"""

import importlib
import zipfile
from pathlib import Path

import numpy as np

from mpi_utils.errors import BadInput, require_extra
from offline_data.dataset import TAKEN, Dataset, check_fits_memory, from_arrays

_NEEDED, _OPTIONAL = ("observations", "actions", "terminals"), ("timeouts", "next_observations")


def read(path: Path) -> Dataset:
    arrays = _arrays(path)
    if len(counts := {len(array) for array in arrays.values()}) > 1:
        raise BadInput(f"{path}: its arrays differ in length: {sorted(counts)}.")
    obs, terminals = arrays["observations"], arrays["terminals"].astype(bool).ravel()
    ends = terminals | arrays.get("timeouts", terminals).astype(bool).ravel()
    ends[-1] = True  # the file may stop within an episode
    stops, has_next = 1 + np.flatnonzero(ends), "next_observations" in arrays
    episodes, terminated = [], []
    for first, stop in zip(np.r_[0, stops[:-1]], stops, strict=True):
        states = np.vstack([obs[first:stop], arrays["next_observations"][stop - 1]]) if has_next else obs[first:stop]
        if len(states) > 1:
            goal, actions = (
                np.broadcast_to(states[-1], states.shape),
                arrays["actions"][first : first + len(states) - 1],
            )
            episodes.append({"obs": states, "achieved": states, "goal": goal, "action": actions})
            terminated.append(bool(has_next and terminals[stop - 1]))
    notes = [f"{path} is read without goals, so each episode's goal is where it ended"]
    notes += [] if has_next else [f"{path} has no next_observations, so each episode's last step is left out"]
    return Dataset(from_arrays(path, episodes, terminated), path, "d4rl", {}, tuple(notes), has_goals=False)


def _arrays(path: Path) -> dict[str, np.ndarray]:
    is_npz = zipfile.is_zipfile(path)
    if not is_npz:
        require_extra("minari", f"reading the HDF5 file {path}", "h5py")
    with np.load(path, allow_pickle=False) if is_npz else importlib.import_module("h5py").File(path) as file:
        if "data" in file and not is_npz:
            raise BadInput(f"{path} looks like a robomimic dataset, which is not read. {TAKEN}")
        if missing := [key for key in _NEEDED if key not in file]:
            raise BadInput(f"{path} is not in D4RL's layout: it lacks the key(s) {', '.join(missing)}. {TAKEN}")
        found = {key: file[key] for key in (*_NEEDED, *_OPTIONAL) if key in file}
        check_fits_memory(path, sum(array.nbytes for array in found.values()))
        return {key: np.asarray(array) for key, array in found.items()}
