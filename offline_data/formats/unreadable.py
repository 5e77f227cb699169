"""Names the kinds of file and folder that are offered as datasets and that no reader takes."""

from pathlib import Path

from mpi_utils.errors import BadInput
from offline_data.dataset import TAKEN

_ARCHIVE = "a compressed archive, which must be unpacked first"
_BY_FIRST_BYTES = {
    b"PAR1": "a Parquet file",
    b"ARROW1": "an Arrow file",
    b"\x93NUMPY": "a single NumPy array",
    b"\x1f\x8b": _ARCHIVE,
    b"BZh": _ARCHIVE,
    b"\xfd7zXZ": _ARCHIVE,
    b"\x28\xb5\x2f\xfd": _ARCHIVE,
    b"SQLite format": "an SQLite database",
    b"#ROSBAG": "a ROS bag",
    b"\x89MCAP": "an MCAP recording",
    b"MATLAB": "a MATLAB file",
    b"version https://git-lfs": "a Git LFS pointer, whose file `git lfs pull` fetches",
}
_BY_SUFFIX = {
    ".csv": "a CSV table",
    ".tsv": "a TSV table",
    ".json": "a JSON file",
    ".jsonl": "a JSON Lines file",
    ".arrow": "an Arrow file",
    ".tfrecord": "a TFRecord file",
    ".tar": "a tar archive, which must be unpacked first",
    ".xml": "an XML file",
    ".mp4": "a video",
}
_BY_ENTRY = {
    "features.json": "an RLDS dataset",
    ".zgroup": "a Zarr store",
    "zarr.json": "a Zarr store",
    "*.parquet": "a folder of Parquet files",
    "data/*.parquet": "a folder of Parquet files",
}


def not_read(path: Path, kind: str) -> BadInput:
    return BadInput(f"{path} is {kind}. It is not read as a dataset. {TAKEN}")


def kind_of_file(path: Path, start: bytes) -> str:
    """By its first bytes, or else by its name."""
    kinds = [kind for magic, kind in _BY_FIRST_BYTES.items() if start.startswith(magic)]
    kinds += [kind for suffix in path.suffixes if (kind := _BY_SUFFIX.get(suffix.lower().partition("-")[0]))]
    return next(iter(kinds), "a file of an unknown kind" if start else "an empty file")


def kind_of_folder(folder: Path) -> str | None:
    return next((kind for pattern, kind in _BY_ENTRY.items() if any(folder.glob(pattern))), None)
