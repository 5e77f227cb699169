"""The pickles of GoFAR and WGCSL: `o` and `ag` [episodes, L + 1, .], `g` and `u` [episodes, L, .]."""

from pathlib import Path

import numpy as np

from mpi_utils.errors import BadInput
from offline_data.dataset import Dataset, check_fits_memory, from_arrays, mend_first_goals
from offline_data.formats import array_pickle

_KEYS = {"obs": "o", "achieved": "ag", "goal": "g", "action": "u"}


def read(path: Path) -> Dataset:
    check_fits_memory(path, path.stat().st_size)
    contents = array_pickle.load(path)
    if missing := [key for key in _KEYS.values() if not isinstance(contents, dict) or key not in contents]:
        raise BadInput(f"{path} is not a GoFAR dataset: it lacks the key(s) {', '.join(missing)}.")
    columns = {name: array_pickle.numbers(contents[key]) for name, key in _KEYS.items()}
    counts = {key: len(columns[name]) for name, key in _KEYS.items()}
    if len(set(counts.values())) > 1:
        raise BadInput(f"{path}, episode {min(counts.values())}: some keys end here. They count {counts} episodes.")
    episodes = from_arrays(path, [{name: np.asarray(columns[name][i]) for name in _KEYS} for i in range(counts["u"])])
    return Dataset(episodes, path, "gofar", notes=mend_first_goals(episodes, path))


def write(dataset: Dataset, path: Path) -> None:
    episodes = dataset.episodes
    steps = int(episodes.lengths[0])
    if (other := np.flatnonzero(episodes.lengths != steps)).size:
        raise BadInput(
            f"{dataset.path}, episode {other[0]}: it has {episodes.lengths[other[0]]} steps and episode 0 has {steps}. "
            "The GoFAR format needs episodes of one length."
        )
    if episodes.terminated.any():
        raise BadInput(
            f"{dataset.path}, episode {episodes.terminated.argmax()}: it terminated, which this format cannot say."
        )
    rows = episodes.rows().reshape(len(episodes), steps + 1)
    arrays = {key: getattr(episodes, name)[rows if key in ("o", "ag") else rows[:, :-1]] for name, key in _KEYS.items()}
    with path.open("wb") as file:
        array_pickle.dump(arrays, file)
