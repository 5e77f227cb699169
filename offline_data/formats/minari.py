"""Farama's Minari datasets, through the minari library (the extra `minari`)."""

import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from her_modules.episodes import OBSERVATION_KEYS, Episodes
from mpi_utils.errors import BadInput
from offline_data.dataset import Dataset, check_fits_memory, from_arrays, mend_first_goals


def _library() -> Any:
    try:
        import h5py  # noqa: F401
        import minari
    except ImportError as error:
        raise BadInput("Minari datasets need the extra `minari`: pip install 'minari[hdf5]' pillow") from error
    return minari


def locate(path: Path) -> Path:
    """The folder of the local Minari dataset with this id, if there is one and no such path. Otherwise the path."""
    local = Path(os.environ.get("MINARI_DATASETS_PATH") or "~/.minari/datasets").expanduser() / path
    return local if not path.exists() and (local / "data" / "metadata.json").exists() else path


def read(folder: Path) -> Dataset:
    metadata = json.loads((folder / "metadata.json").read_bytes())
    if not {"observation_space", "action_space"} <= metadata.keys():
        # minari would then build the environment that the file names, which runs code.
        raise BadInput(f"{folder / 'metadata.json'} records no observation and action spaces.")
    if (version := metadata.get("minari_version")) and version not in _library().supported_dataset_versions:
        raise BadInput(
            f"{folder} was written by Minari {version}, which the installed {_library().__version__} does not read. "
            "Install a version that does."
        )
    opened = _library().MinariDataset(folder)
    if not set(OBSERVATION_KEYS.values()) <= set(getattr(opened.observation_space, "spaces", ())):
        raise BadInput(f"{folder} is not from a goal environment: it needs {', '.join(OBSERVATION_KEYS.values())}.")
    check_fits_memory(folder, sum(file.stat().st_size for file in folder.rglob("*")))
    episodes, terminated = [], []
    for episode in opened.iterate_episodes():
        seen = {name: np.asarray(episode.observations[key]) for name, key in OBSERVATION_KEYS.items()}
        episodes.append(seen | {"action": np.asarray(episode.actions)})
        terminated.append(bool(np.any(episode.terminations[-1:])))
    packed = from_arrays(folder, episodes, terminated)
    if "mpi_gcrl" in metadata:
        return Dataset(packed, folder, "minari", json.loads(metadata["mpi_gcrl"]))
    return Dataset(packed, folder, "minari", _foreign_record(metadata), notes=mend_first_goals(packed, folder))


def _foreign_record(metadata: dict[str, Any]) -> dict[str, Any]:
    spec = json.loads(metadata.get("env_spec") or "{}")
    # These are all of the task's arguments, where `env_kwargs` would be those that differ from its registration.
    record = {"env": spec.get("id"), "all_env_kwargs": spec.get("kwargs"), "policy": metadata.get("algorithm_name")}
    return {key: value for key, value in record.items() if value}


def write(dataset: Dataset, folder: Path, env: Any, reward: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
    """Minari also stores the environment's spaces and its rewards."""
    minari = _library()
    folder.mkdir()
    spec = env.spec if isinstance(env.spec.entry_point, str) else None  # Gymnasium cannot record a class
    new_storage = minari.dataset.minari_storage.MinariStorage.new
    storage = new_storage(folder / "data", env.observation_space, env.action_space, spec)
    name = re.sub(r"[^\w-]", "_", folder.name)
    storage.update_metadata(
        {
            "dataset_id": name if re.search(r"-v\d+$", name) else f"{name}-v0",
            "minari_version": minari.__version__,
            "mpi_gcrl": json.dumps(dataset.record),
        }
    )
    storage.update_episodes(
        minari.data_collector.EpisodeBuffer(**fields) for fields in _episodes(dataset.episodes, reward)
    )


def _episodes(episodes: Episodes, reward: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Iterator[dict[str, Any]]:
    for index, (length, terminated) in enumerate(zip(episodes.lengths, episodes.terminated, strict=True)):
        rows, is_last = episodes.span(index), np.arange(length) == length - 1
        yield {
            "observations": {key: getattr(episodes, name)[rows] for name, key in OBSERVATION_KEYS.items()},
            "actions": episodes.action[rows][:-1],
            "rewards": reward(episodes.achieved[rows][1:], episodes.goal[rows][:-1]),
            "terminations": is_last & terminated,
            "truncations": is_last & ~terminated,
            "infos": {},
        }
