"""D4RL's layout (Fu et al. 2020, arXiv 2004.07219) and plainer files like it, as npz or HDF5. They are only read.

`observations` and `actions` have one row for each step, or are [episodes, steps, values]. There are no goals.
"""

import zipfile
from pathlib import Path

import numpy as np

from mpi_utils.errors import BadInput
from offline_data.dataset import TAKEN, Dataset, check_fits_memory, from_arrays, lost_steps, open_hdf5, without_goals
from offline_data.formats.boundaries import find_boundaries

_NEEDED = ("observations", "actions")
# Each with the other names that it goes by.
_OPTIONAL = {
    "terminals": ("terminations", "dones"),
    "timeouts": ("truncations",),
    "next_observations": (),
    "episode_starts": (),
}
_Found = tuple[list[dict[str, np.ndarray]], list[bool], tuple[str, ...]]  # episodes, which of them terminated, notes


def read(path: Path) -> Dataset:
    arrays = _arrays(path)
    obs, actions = (arrays[key] for key in _NEEDED)
    if obs.ndim not in (2, 3) or obs.dtype.kind not in "fiub" or not obs.size:
        raise BadInput(f"{path}: 'observations' must be numbers [steps, values], not {obs.dtype} {obs.shape}.")
    if actions.ndim == obs.ndim - 1:
        actions = arrays["actions"] = actions[..., None]
    # Each episode may hold one more observation than actions.
    if obs.ndim == 2 and len(arrays) == 2 and (count := len(obs) - len(actions)) > 0 and not len(actions) % count:
        arrays = {key: array.reshape(count, -1, array.shape[1]) for key, array in arrays.items()}
    if len({len(array) for array in arrays.values()}) > 1:
        raise BadInput(f"{path}: its arrays differ in length: { {key: len(array) for key, array in arrays.items()} }.")
    episodes, terminated, notes = (_from_rows if arrays["observations"].ndim == 2 else _by_episode)(path, arrays)
    notes = (f"{path} is read without goals, so each episode's goal is where it ended", *notes)
    return Dataset(from_arrays(path, episodes, terminated), path, "d4rl", {}, notes, has_goals=False)


def _from_rows(path: Path, arrays: dict[str, np.ndarray]) -> _Found:
    obs, next_obs = arrays["observations"], arrays.get("next_observations")
    terminals, timeouts, starts = (
        arrays[key].astype(bool).ravel() if key in arrays else None
        for key in ("terminals", "timeouts", "episode_starts")
    )
    if timeouts is None and starts is not None:
        timeouts = np.r_[starts[1:], True]
    found = find_boundaries(path, obs, next_obs, np.zeros(len(obs), bool) if terminals is None else terminals, timeouts)
    last_rows, episodes, terminated = np.flatnonzero(found.is_last), [], []
    for first, last in zip(np.r_[0, last_rows[:-1] + 1], last_rows, strict=True):
        states = obs[first : last + 1]
        if next_obs is not None and found.has_next[last]:
            states = np.vstack([states, next_obs[last]])
        if len(states) > 1:
            episodes.append(without_goals(states, arrays["actions"][first : first + len(states) - 1]))
            terminated.append(bool(found.terminated[last]))
    lost = () if found.has_next[last_rows].all() else (lost_steps(path),)
    return episodes, terminated, (*found.notes, *lost)


def _by_episode(path: Path, arrays: dict[str, np.ndarray]) -> _Found:
    obs, actions = (arrays[key] for key in _NEEDED)
    if obs.shape[1] == actions.shape[1] and "next_observations" in arrays:
        obs = np.concatenate([obs, arrays["next_observations"][:, -1:]], 1)
    lacks_last = obs.shape[1] == actions.shape[1]
    actions = actions[:, :-1] if lacks_last else actions
    flags = {key: arrays[key].reshape(len(obs), -1) > 0 for key in ("terminals", "timeouts") if key in arrays}
    episodes, terminated = [], []
    for number, (states, taken) in enumerate(zip(obs, actions, strict=True)):
        # A shorter episode is padded after its flag, with zeros or with one state.
        steps, ends = len(taken), {key: np.flatnonzero(each[number, : len(taken)]) for key, each in flags.items()}
        if flagged := [int(at[0]) + 1 for at in ends.values() if len(at)]:
            padding = states[min(flagged) + 1 :]
            if len(padding) and (padding == padding[0]).all():
                steps = min(flagged)
        episodes.append(without_goals(states[: len(states) - len(taken) + steps], taken[:steps]))
        terminated.append(steps < len(taken) and steps - 1 in ends.get("terminals", ()))
    return episodes, terminated, (lost_steps(path),) if lacks_last else ()


def _arrays(path: Path) -> dict[str, np.ndarray]:
    is_npz = zipfile.is_zipfile(path)
    with np.load(path, allow_pickle=False) if is_npz else open_hdf5(path) as file:
        if not all(key in file for key in _NEEDED):
            raise BadInput(
                f"{path} is {'an npz' if is_npz else 'an HDF5'} file of {', '.join(list(file)[:12]) or 'nothing'}. "
                f"A dataset needs the keys observations and actions. {TAKEN}"
            )
        names = {name: key for key, others in _OPTIONAL.items() for name in (*others, key)}
        found = {key: file[key] for key in _NEEDED} | {key: file[name] for name, key in names.items() if name in file}
        check_fits_memory(path, sum(array.nbytes for array in found.values()))
        return {key: np.asarray(array) for key, array in found.items()}
