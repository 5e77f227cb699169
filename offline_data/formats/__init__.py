"""Reads a dataset in whichever format it is."""

from pathlib import Path

from mpi_utils.errors import BadInput, one_line
from offline_data import native
from offline_data.dataset import Dataset
from offline_data.formats import gofar, minari, ogbench

_READERS = {"native": native.read, "gofar": gofar.read, "minari": minari.read, "ogbench": ogbench.read}
FORMATS = tuple(_READERS)


def detect(path: Path) -> tuple[str, Path]:
    """The format, told by contents and not by name, and the file or folder that its reader opens."""
    if not path.exists():
        raise BadInput(f"there is no dataset at {path}.")
    if path.name == native.MANIFEST:
        return "native", path.parent
    if path.is_file():
        with path.open("rb") as file:
            return "ogbench" if file.read(2) == b"PK" else "gofar", path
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


def read(path: Path) -> Dataset:
    try:
        format, source = detect(path)
        return _READERS[format](source)
    except BadInput:
        raise
    except PermissionError as error:
        raise BadInput(f"cannot read {error.filename or path}: {error.strerror}.") from error
    except Exception as error:  # a damaged file can make its parser raise nearly anything
        raise BadInput(f"{path} is truncated, damaged or not a dataset ({one_line(error)}).") from error
