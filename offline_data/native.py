"""Our own format: a folder of plain .npy arrays and a JSON manifest. It is mapped, never loaded."""

import json
import os
import zlib
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from her_modules.episodes import COLUMNS, Episodes, Sizes
from mpi_utils.atomic import replacing, write_json
from mpi_utils.errors import BadInput
from offline_data.dataset import Dataset
from offline_data.portable import without_paths

FORMAT, FORMAT_VERSION = "mpi-gcrl-dataset", 1
MANIFEST = "manifest.json"
PARTS = "unfinished"  # where a generation keeps its progress
_LAYOUT_KEYS = ("format", "format_version", "episodes", "transitions", "sizes", "checksums")


def write(folder: Path, parts: Iterable[Episodes], rows: int, sizes: Sizes, record: dict[str, Any]) -> None:
    """Streams the parts, `rows` rows in all, to disk. The manifest comes last: without it there is no dataset."""
    folder.mkdir(parents=True, exist_ok=True)
    index: dict[str, list[np.ndarray]] = {"lengths": [], "terminated": []}
    with ExitStack() as stack:
        files = {name: stack.enter_context(replacing(folder / f"{name}.npy")) for name in (*sizes.stored, *index)}
        for name, width in sizes.stored.items():
            header = {"descr": "<f4", "fortran_order": False, "shape": (rows, width)}
            np.lib.format.write_array_header_1_0(files[name], header)
        for part in parts:
            for _, chunk in part.chunks():
                for name in sizes.stored:
                    files[name].write(getattr(chunk, name).take(chunk.rows(), 0).astype("<f4").tobytes())
            index["lengths"].append(part.lengths)
            index["terminated"].append(part.terminated)
        for name, arrays in index.items():
            np.save(files[name], np.concatenate(arrays))
    lengths = np.concatenate(index["lengths"])
    layout = (
        FORMAT,
        FORMAT_VERSION,
        len(lengths),
        int(lengths.sum()),
        asdict(sizes),
        {name: _crc(folder, name) for name in files},
    )
    write_json(folder / MANIFEST, dict(zip(_LAYOUT_KEYS, layout, strict=True)) | without_paths(record))


def write_whole(dataset: Dataset, folder: Path) -> None:
    episodes = dataset.episodes
    write(folder, [episodes], episodes.steps + len(episodes), episodes.sizes, dataset.record)


def is_at(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


def read(folder: Path) -> Dataset:
    manifest = json.loads((folder / MANIFEST).read_bytes())  # from bytes, so that a byte-order mark is understood
    if manifest.get("format") != FORMAT:
        raise BadInput(f"{folder / MANIFEST} is not the manifest of an mpi-gcrl dataset.")
    if (version := manifest.get("format_version")) != FORMAT_VERSION:
        raise BadInput(f"{folder} has format version {version}; this release reads {FORMAT_VERSION}. Upgrade mpi-gcrl.")
    if missing := [key for key in ("episodes", "sizes") if key not in manifest]:
        raise BadInput(f"{folder / MANIFEST} lacks the key '{missing[0]}'. docs/datasets.md describes the format.")
    lengths, terminated = (np.load(folder / f"{name}.npy", allow_pickle=False) for name in ("lengths", "terminated"))
    if not lengths.shape == terminated.shape == (manifest["episodes"],) or not len(lengths):
        raise BadInput(f"{folder}: the manifest counts {manifest['episodes']} episodes, and the index {len(lengths)}.")
    if lengths.min() < 1:
        raise BadInput(f"{folder}, episode {lengths.argmin()}: it has no steps.")
    sizes, ends = Sizes(**manifest["sizes"]), np.cumsum(lengths + 1)
    columns = {name: _map(folder / f"{name}.npy", ends, width) for name, width in sizes.stored.items()}
    record = {key: value for key, value in manifest.items() if key not in _LAYOUT_KEYS}
    return Dataset(Episodes.packed(columns, lengths, terminated), folder, "native", record)


def verify(folder: Path) -> None:
    """Reads every file, and refuses one that has changed. The datasets of earlier releases have no checksums."""
    recorded = json.loads((folder / MANIFEST).read_bytes()).get("checksums", {})
    for name in (*COLUMNS, "outcome", "lengths", "terminated"):
        if name in recorded and _crc(folder, name) != recorded[name]:
            raise BadInput(
                f"{folder / name}.npy is damaged: it has changed since it was written. If you changed it on purpose, "
                f"remove 'checksums' from {MANIFEST}."
            )


def _crc(folder: Path, name: str) -> int:
    total = 0
    with (folder / f"{name}.npy").open("rb") as file:
        while block := file.read(1 << 24):
            total = zlib.crc32(block, total)
    return total


def _map(file: Path, episode_ends: np.ndarray, width: int) -> np.ndarray:
    with file.open("rb") as opened:
        np.lib.format.read_magic(opened)
        shape, _, dtype = np.lib.format.read_array_header_1_0(opened)
        values = (os.fstat(opened.fileno()).st_size - opened.tell()) // 4
    expected = (int(episode_ends[-1]), width)
    if shape != expected or dtype != np.float32:
        raise BadInput(f"{file} holds {dtype} {shape}, but the index and the manifest call for float32 {expected}.")
    if values < expected[0] * width:
        raise BadInput(f"{file} is truncated in episode {np.searchsorted(episode_ends, values // width, 'right')}.")
    return np.asarray(np.load(file, mmap_mode="r", allow_pickle=False))
