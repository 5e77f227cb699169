"""Reads a dataset in whichever format it is."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from mpi_utils.errors import BadInput, one_line
from mpi_utils.paths import user_path
from offline_data import native, recording
from offline_data.dataset import Dataset
from offline_data.formats import baselines, d4rl, gofar, lerobot, minari, ogbench, robomimic
from offline_data.formats.unreadable import kind_of_file, kind_of_folder, not_read

_READERS = {"native": native.read, "gofar": gofar.read, "minari": minari.read, "ogbench": ogbench.read}
FORMATS = tuple(_READERS)  # those that can be written too
_READERS |= {"d4rl": d4rl.read, "baselines": baselines.read, "robomimic": robomimic.read, "lerobot": lerobot.read}
_READERS |= {"recording": recording.read}


def dataset_path(name: str | Path) -> Path:
    """The absolute path for what a user typed, which may be the id of a local Minari dataset."""
    path = user_path(name)
    return path if path.exists() or not (found := minari.locate(Path(name))).is_absolute() else found


def detect(path: Path) -> tuple[str, Path]:
    """The format, told by contents and not by name, and the file or folder that its reader opens."""
    path = minari.locate(path)
    if not path.exists():
        raise BadInput(f"there is no dataset at {path}.")
    if path.name == native.MANIFEST:
        path = path.parent
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(32)
        if start.startswith(b"\x89HDF"):
            is_minari = (path.parent / "metadata.json").exists()
            return ("minari", path.parent) if is_minari else ("robomimic" if robomimic.is_at(path) else "d4rl", path)
        if start.startswith(b"PK"):
            return _archive_format(path), path
        if start.startswith((b"\x80", b"(d", b"}")):  # a pickle, of any protocol
            return "gofar", path
        raise not_read(path, kind_of_file(path, start))
    if recording.is_at(path):
        return "recording", path
    if (path / native.MANIFEST).exists():
        return "native", path
    if (path / lerobot.INFO).exists():
        return "lerobot", path
    if (path / native.PARTS).exists():
        raise BadInput(f"{path} is unfinished. Run the launch.generate command that began it again.")
    for folder in (path / "data", path):
        if (folder / "metadata.json").exists():
            return "minari", folder
    if (path / "buffer.pkl").exists():
        return "gofar", path / "buffer.pkl"
    if kind := kind_of_folder(path):
        raise not_read(path, kind)
    raise BadInput(f"{path} holds no dataset: no {native.MANIFEST}, data/metadata.json or buffer.pkl.")


def _archive_format(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        names = set(archive.namelist())
    if "policy.pth" in names or any(name.endswith("/data.pkl") for name in names):
        raise BadInput(
            f"{path} is a saved model or another file of PyTorch's, and not a dataset. "
            "launch.generate makes data from one of our policies."
        )
    if not any(name.endswith(".npy") for name in names):
        raise not_read(path, "a zip archive, which must be unpacked first")
    keys = {name.removesuffix(".npy") for name in names}
    if "acs" in keys:
        return "baselines"
    if not keys >= {"observations", "actions", "terminals"} or keys & {"timeouts", "truncations", "next_observations"}:
        return "d4rl"
    if keys & {"valids", "desired_goals"}:
        return "ogbench"
    with np.load(path, allow_pickle=False) as file:  # OGBench's files have one flat row for each step, and no rewards
        return "ogbench" if "rewards" not in keys and file["terminals"].shape[1:] in ((), (1,)) else "d4rl"


def format_of(path: Path) -> str:
    with _reading(path):
        return detect(path)[0]


def read(path: Path) -> Dataset:
    with _reading(path):
        format, source = detect(path)
        return _READERS[format](source)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    except PermissionError as error:
        raise BadInput(f"cannot read {error.filename or path}: {error.strerror}.") from error
    except ImportError as error:
        raise BadInput(f"reading {path} needs a package that is not installed ({one_line(error)}).") from error
    except Exception as error:  # a damaged file can make its parser raise nearly anything
        raise BadInput(f"{path} is truncated, damaged or not a dataset ({one_line(error)}).") from error
