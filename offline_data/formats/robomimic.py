"""robomimic's HDF5 (Mandlekar et al. 2021, arXiv 2108.03298). Its state columns are read, and it is never written.

Its `dones` mark a success or a last step and never a failure, so no episode counts as terminated.
"""

from pathlib import Path
from typing import Any

import numpy as np

from mpi_utils.errors import BadInput
from offline_data.dataset import Dataset, check_fits_memory, open_hdf5
from offline_data.formats.named_states import NamedEpisode, dataset_of


def is_at(path: Path) -> bool:
    """For an HDF5 file."""
    with open_hdf5(path) as file:
        return "data" in file and "observations" not in file


def read(path: Path) -> Dataset:
    with open_hdf5(path) as file:
        names = [name for name in file["data"] if name.startswith("demo_")]
        demos = [file["data"][name] for name in sorted(names, key=lambda name: int(name.removeprefix("demo_")))]
        if not demos:
            raise BadInput(f"{path} has robomimic's group 'data', but no demo_N in it.")
        if "obs" not in demos[0]:
            raise BadInput(
                f"{path} holds the simulator's states and no observations. robomimic's dataset_states_to_obs.py "
                "makes those."
            )
        keys = [key for key, values in demos[0]["obs"].items() if values.ndim <= 2]
        check_fits_memory(path, 3 * sum(demo["obs"][key].nbytes for demo in demos for key in keys))
        episodes = [_episode(demo, keys) for demo in demos]
        return dataset_of(path, "robomimic", episodes, [key for key in demos[0]["obs"] if key not in keys])


def _episode(demo: Any, keys: list[str]) -> NamedEpisode:
    states = {key: demo["obs"][key][:] for key in keys}
    if "next_obs" in demo:
        states = {key: np.concatenate([values, demo["next_obs"][key][-1:]]) for key, values in states.items()}
    vectors = {key: values[:, None] if values.ndim == 1 else values for key, values in states.items()}
    return NamedEpisode(vectors, demo["actions"][:], demo["rewards"][:] if "rewards" in demo else None)
