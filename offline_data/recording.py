"""A dataset that grows by one episode at a time, and is whole at every moment.

While it is open, its folder `recorded` holds all the episodes as small files, and readers take those. Closing turns
them into the native format's arrays.
"""

import shutil
from pathlib import Path

import numpy as np

from her_modules.episodes import Episodes, Sizes
from mpi_utils.atomic import lock, replacing, writing
from mpi_utils.errors import BadInput
from offline_data import native
from offline_data.dataset import Dataset

RECORDED = "recorded"
_ASIDE = ".recorded-aside"  # renaming a folder is one step, and filling or removing it is not
_RECORD = {"policy": "recorded"}


class Recording:
    """Adds to the episodes that an earlier recording left in the folder."""

    def __init__(self, folder: Path, sizes: Sizes) -> None:
        self._folder, self._files, self._aside = folder, folder / RECORDED, folder / _ASIDE
        earlier = read(folder) if is_at(folder) else native.read(folder) if native.is_at(folder) else None
        is_foreign = earlier.record != _RECORD if earlier else any(each.is_file() for each in folder.rglob("[!.]*"))
        if is_foreign:
            raise BadInput(f"{folder} holds files that are not a recording. Choose another folder.")
        if earlier and earlier.episodes.sizes != sizes:
            raise BadInput(
                f"{folder} holds {earlier.episodes.sizes}, and this task has {sizes}. Choose another folder."
            )
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = lock(folder / ".lock", f"another process is recording in {folder}.")
            if not is_at(folder):
                shutil.rmtree(self._aside, ignore_errors=True)
                self._aside.mkdir()
                if earlier:
                    _write(self._aside, earlier.episodes)
                shutil.rmtree(self._files, ignore_errors=True)
                self._aside.replace(self._files)

    def add(self, episodes: Episodes) -> None:
        with writing(self._folder):
            _write(self._files, episodes)

    def close(self) -> None:
        with writing(self._folder):
            if is_at(self._folder):
                native.write_whole(read(self._folder), self._folder)
            shutil.rmtree(self._aside, ignore_errors=True)
            shutil.rmtree(self._files.replace(self._aside))
        self._lock.close()


def is_at(folder: Path) -> bool:
    return bool(_numbered(folder / RECORDED))


def read(folder: Path) -> Dataset:
    parts = []
    for path in _numbered(folder / RECORDED):
        with np.load(path, allow_pickle=False) as file:
            parts.append(Episodes.from_file(file))
    return Dataset(Episodes.join(parts), folder, "recording", dict(_RECORD))


def _numbered(files: Path) -> list[Path]:
    return sorted(files.glob("[0-9]*.npz"))


def _write(files: Path, episodes: Episodes) -> None:
    number = max((int(path.stem) + 1 for path in _numbered(files)), default=0)
    arrays = {name: getattr(episodes, name) for name in (*episodes.sizes.stored, "lengths", "terminated")}
    with replacing(files / f"{number:08d}.npz") as file:
        np.savez(file, **arrays)
