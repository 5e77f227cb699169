"""OGBench's npz (Park et al. 2025, arXiv 2410.20092): flat rows, with `terminals` on each episode's last one.

`terminals` only marks boundaries, and the action in such a row has no successor. The format has no goals or true
endings, so we write them under keys of our own, which OGBench's loader passes over.
"""

import json
import zipfile
from pathlib import Path

import numpy as np

from mpi_utils.errors import BadInput
from offline_data.dataset import TAKEN, Dataset, check_fits_memory, from_arrays

_STANDARD = ("observations", "actions", "terminals")
_GOALS = ("achieved_goals", "desired_goals")


def read(path: Path) -> Dataset:
    with zipfile.ZipFile(path) as archive:
        check_fits_memory(path, sum(member.file_size for member in archive.infolist()))
    with np.load(path, allow_pickle=False) as file:
        if missing := [key for key in _STANDARD if key not in file]:
            raise BadInput(f"{path} is not an OGBench dataset: it lacks the key(s) {', '.join(missing)}. {TAKEN}")
        arrays = {key: file[key] for key in (*_STANDARD, *_GOALS, "terminated") if key in file}
        record = json.loads(file["mpi_gcrl"].tobytes()) if "mpi_gcrl" in file else {}
    counts = {key: len(array) for key, array in arrays.items()}
    if len(set(counts.values())) > 1:
        raise BadInput(f"{path}: its arrays differ in length: {counts}.")
    last_rows = np.flatnonzero(arrays["terminals"])
    if not len(last_rows) or last_rows[-1] != counts["terminals"] - 1:
        raise BadInput(f"{path}, episode {len(last_rows)}: it is cut short, with no last row marked in 'terminals'.")

    has_goals = all(key in arrays for key in _GOALS)
    episodes = []
    for first, last in zip(np.r_[0, last_rows[:-1] + 1], last_rows, strict=True):
        obs = arrays["observations"][first : last + 1]
        if has_goals:
            achieved, goal = (arrays[key][first : last + 1] for key in _GOALS)
        else:
            achieved, goal = obs, np.broadcast_to(obs[-1], obs.shape)
        episodes.append({"obs": obs, "achieved": achieved, "goal": goal, "action": arrays["actions"][first:last]})
    terminated = arrays["terminated"][last_rows].tolist() if "terminated" in arrays else None
    notes = () if has_goals else (f"{path} records no goals, so each episode's goal is where it ended",)
    return Dataset(from_arrays(path, episodes, terminated), path, "ogbench", record, notes, has_goals)


def write(dataset: Dataset, path: Path) -> None:
    episodes = dataset.episodes
    rows, last_rows = episodes.rows(), np.cumsum(episodes.lengths + 1) - 1
    terminals, terminated = np.zeros((2, len(rows)), bool)
    terminals[last_rows], terminated[last_rows] = True, episodes.terminated
    arrays = {"observations": episodes.obs[rows], "actions": episodes.action[rows], "terminals": terminals}
    arrays |= {"terminated": terminated, "mpi_gcrl": np.frombuffer(json.dumps(dataset.record).encode(), np.uint8)}
    if dataset.has_goals:
        arrays |= {"achieved_goals": episodes.achieved[rows], "desired_goals": episodes.goal[rows]}
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)
