"""Farama's Minari datasets, through the minari library (the extra `minari`)."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from her_modules.episodes import OBSERVATION_KEYS, Episodes
from mpi_utils.errors import BadInput
from offline_data.dataset import Dataset, check_fits_memory, from_arrays


def _library() -> Any:
    try:
        import h5py  # noqa: F401
        import minari
    except ImportError as error:
        raise BadInput("Minari datasets need the extra `minari`: pip install 'minari[hdf5]' pillow") from error
    return minari


def read(folder: Path) -> Dataset:
    metadata = json.loads((folder / "metadata.json").read_bytes())
    if not {"observation_space", "action_space"} <= metadata.keys():
        # minari would then build the environment that the file names, which runs code.
        raise BadInput(f"{folder / 'metadata.json'} records no observation and action spaces.")
    opened = _library().MinariDataset(folder)
    if not set(OBSERVATION_KEYS.values()) <= set(getattr(opened.observation_space, "spaces", ())):
        raise BadInput(f"{folder} is not from a goal environment: it needs {', '.join(OBSERVATION_KEYS.values())}.")
    check_fits_memory(folder, sum(file.stat().st_size for file in folder.rglob("*")))
    episodes, terminated = [], []
    for episode in opened.iterate_episodes():
        seen = {name: np.asarray(episode.observations[key]) for name, key in OBSERVATION_KEYS.items()}
        episodes.append(seen | {"action": np.asarray(episode.actions)})
        terminated.append(bool(np.any(episode.terminations[-1:])))
    record = json.loads(metadata["mpi_gcrl"]) if "mpi_gcrl" in metadata else _foreign_record(metadata)
    return Dataset(from_arrays(folder, episodes, terminated), folder, "minari", record)


def _foreign_record(metadata: dict[str, Any]) -> dict[str, Any]:
    record = {"env": json.loads(metadata.get("env_spec") or "{}").get("id"), "policy": metadata.get("algorithm_name")}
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
