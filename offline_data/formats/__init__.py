"""Reads a dataset in whichever format it is."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mpi_utils.errors import BadInput, one_line
from offline_data import native
from offline_data.dataset import Dataset
from offline_data.formats import baselines, d4rl, gofar, minari, ogbench

_READERS = {"native": native.read, "gofar": gofar.read, "minari": minari.read, "ogbench": ogbench.read}
FORMATS = tuple(_READERS)  # those that can be written too
_READERS |= {"d4rl": d4rl.read, "baselines": baselines.read}


def detect(path: Path) -> tuple[str, Path]:
    """The format, told by contents and not by name, and the file or folder that its reader opens."""
    path = minari.locate(path)
    if not path.exists():
        raise BadInput(f"there is no dataset at {path}.")
    if path.name == native.MANIFEST:
        return "native", path.parent
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(4)
        if start == b"\x89HDF":
            is_minari = (path.parent / "metadata.json").exists()
            return ("minari", path.parent) if is_minari else ("d4rl", path)
        return _archive_format(path) if start.startswith(b"PK") else "gofar", path
    if (path / native.MANIFEST).exists():
        return "native", path
    if (path / native.PARTS).exists():
        raise BadInput(f"{path} is unfinished. Run the launch.generate command that began it again.")
    for folder in (path / "data", path):
        if (folder / "metadata.json").exists():
            return "minari", folder
    if (path / "buffer.pkl").exists():
        return "gofar", path / "buffer.pkl"
    raise BadInput(f"{path} holds no dataset: no {native.MANIFEST}, data/metadata.json or buffer.pkl.")


def _archive_format(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        names = set(archive.namelist())
    if "policy.pth" in names or any(name.endswith("/data.pkl") for name in names):
        raise BadInput(f"{path} is a saved model, and not a dataset. launch.generate makes data from one of ours.")
    if "acs.npy" in names:
        return "baselines"
    return "d4rl" if names & {"timeouts.npy", "next_observations.npy"} else "ogbench"  # whose files have neither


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
    except Exception as error:  # a damaged file can make its parser raise nearly anything
        raise BadInput(f"{path} is truncated, damaged or not a dataset ({one_line(error)}).") from error
