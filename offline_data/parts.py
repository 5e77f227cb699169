"""A dataset being generated: finished blocks of episodes wait in a subfolder until all are there."""

import json
import shutil
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from her_modules.episodes import COLUMNS, Episodes
from mpi_utils.atomic import lock, replacing, write_json
from mpi_utils.errors import BadInput
from offline_data import formats, native
from offline_data.portable import without_paths

_SCORE = "score_"
_RECORDED_IF_USED = ("random_eps", "recorded_actions")
_NOT_ALWAYS_RECORDED = ("task_identity", "automatic", "expert_outcome")


class HoldsAnother(BadInput):
    """The folder holds all or part of another dataset."""


def unfinished_job(folder: Path) -> dict[str, Any] | None:
    """The record and the count of episodes of a generation that has begun in the folder, and not ended."""
    try:
        job = dict(json.loads((folder / native.PARTS / "job.json").read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return None
    return None if (folder / native.MANIFEST).exists() else job


class Parts:
    """Only one rank touches the files."""

    def __init__(self, folder: Path, record: dict[str, Any], episodes: int) -> None:
        self.folder, self.record, self.episodes = folder, without_paths(record), episodes
        self._parts = folder / native.PARTS

    def claim(self, blocks: int) -> list[int] | None:
        """The blocks still to make, or None if this very dataset is already complete."""
        job = self.record | {"episodes": self.episodes}
        if self._is_complete():
            done = formats.read(self.folder)
            self._refuse_other(done.record | {"episodes": len(done.episodes)}, job, ignored="versions")
            shutil.rmtree(self._parts, ignore_errors=True)
            return None
        try:
            if not self._parts.exists() and any((self.folder / f"{name}.npy").exists() for name in COLUMNS):
                raise BadInput(f"{self.folder} already holds other arrays. Choose another --out.")
            self._parts.mkdir(parents=True, exist_ok=True)
            self._lock = lock(self._parts / "lock", f"another process is generating {self.folder}.")
        except OSError as error:
            raise BadInput(f"cannot write {self.folder}: {error.strerror}.") from error
        if self._is_complete():  # finished by the process whose lock we waited for
            return self.claim(blocks)
        if begun := unfinished_job(self.folder):
            self._refuse_other(begun, job)
            job, self.record = begun, {key: value for key, value in begun.items() if key != "episodes"}
        write_json(self._parts / "job.json", job)
        return [block for block in range(blocks) if not self._is_whole(block)]

    def save(self, block: int, episodes: Episodes, scores: dict[str, np.ndarray]) -> None:
        names = (*episodes.sizes.stored, "lengths", "terminated")
        arrays: dict[str, Any] = {name: getattr(episodes, name) for name in names}
        arrays.update({_SCORE + name: values for name, values in scores.items()})
        with replacing(self._file(block)) as file:
            np.savez(file, **arrays)

    def assemble(self, blocks: int) -> None:
        rows, totals = 0, dict[str, float]()
        for block in range(blocks):
            with np.load(self._file(block)) as part:
                rows += int((part["lengths"] + 1).sum())
                for key in part.files:
                    if key.startswith(_SCORE):
                        totals[key] = totals.get(key, 0.0) + float(part[key].sum())
        scores = {key.removeprefix(_SCORE): total / self.episodes for key, total in totals.items()}
        record = self.record | {"scores": scores}
        native.write(self.folder, map(self._load, range(blocks)), rows, self._load(0).sizes, record)
        shutil.rmtree(self._parts, ignore_errors=True)

    def _is_whole(self, block: int) -> bool:
        try:
            with zipfile.ZipFile(self._file(block)) as archive:
                return archive.testzip() is None
        except (FileNotFoundError, zipfile.BadZipFile, EOFError):
            return False

    def _is_complete(self) -> bool:
        return (self.folder / native.MANIFEST).exists()

    def _load(self, block: int) -> Episodes:
        with np.load(self._file(block)) as part:
            columns = {name: part[name] for name in (*COLUMNS, "outcome") if name in part}
            return Episodes.packed(columns, part["lengths"], part["terminated"])

    def _file(self, block: int) -> Path:
        return self._parts / f"{block}.npz"

    def _refuse_other(self, before: dict[str, Any], job: dict[str, Any], ignored: str = "") -> None:
        before = without_paths(before)
        if "versions" in before:  # an earlier release recorded fewer packages
            before["versions"] = job.get("versions", {}) | before["versions"]
        keys = [key for key in dict.fromkeys([*job, *_RECORDED_IF_USED]) if key != ignored]
        keys = [key for key in keys if key in before or key not in _NOT_ALWAYS_RECORDED]
        changes = [f"{key} {before.get(key)} -> {job.get(key)}" for key in keys if before.get(key) != job.get(key)]
        if changes:
            raise HoldsAnother(
                f"{self.folder} holds another dataset ({'; '.join(changes)}). Choose another --out, or delete it."
            )
