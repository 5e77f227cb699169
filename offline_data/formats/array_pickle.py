"""Pickles of numpy arrays, read without running anything that the file names."""

import pickle
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np

from her_modules.pickled_arrays import STAND_INS, numbers
from mpi_utils.errors import BadInput

__all__ = ["dump", "load", "load_from", "numbers"]


class _Reader(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")
        self.name = file.name

    def find_class(self, module: str, name: str) -> Any:
        key = (module.replace("numpy._core", "numpy.core"), name)
        if key not in STAND_INS:
            raise BadInput(f"{self.name} asks to run {module}.{name}. Only pickles of plain arrays are read.")
        return STAND_INS[key]


class _Writer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # numpy 2 names a module that numpy 1 lacks; this form opens in both.
        return (np.ndarray, ((0,),), value.__reduce__()[2]) if isinstance(value, np.ndarray) else NotImplemented


def load(path: Path) -> Any:
    """The file's containers, with stand-ins for arrays; `numbers` builds those that are wanted."""
    with path.open("rb") as file:
        return load_from(file)


def load_from(file: IO[bytes]) -> Any:
    return _Reader(file).load()


def dump(arrays: dict[str, np.ndarray], file: BinaryIO) -> None:
    _Writer(file, protocol=4).dump(arrays)
