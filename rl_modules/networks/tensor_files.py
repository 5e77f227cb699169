"""Versioned files of tensors and plain values, which open without running any code."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from mpi_utils.atomic import replacing
from mpi_utils.errors import BadInput


@dataclass(frozen=True)
class TensorFormat:
    name: str
    version: int  # a file of an earlier version is a valid one of this
    noun: str

    def write(self, path: Path, contents: dict[str, Any]) -> None:
        with replacing(path) as file:
            torch.save({"format": self.name, "format_version": self.version} | contents, file)

    def load(self, path: Path) -> Any:
        try:
            if zipfile.is_zipfile(path):  # torch does not look at the checksums that it wrote
                with zipfile.ZipFile(path) as archive:
                    if member := archive.testzip():
                        raise zipfile.BadZipFile(member)
                    if "policy.pth" in archive.namelist():
                        raise BadInput(f"{path} is a model of Stable-Baselines3, which cannot be loaded here.")
            with warnings.catch_warnings(action="ignore"):
                return torch.load(path, map_location="cpu", weights_only=True)
        except BadInput:
            raise
        except Exception as error:  # a damaged file can raise nearly anything
            raise BadInput(f"{path} is damaged or is not {self._a_noun} ({type(error).__name__}).") from error

    def check(self, path: Path, contents: Any, makers: str = "mpi-gcrl") -> None:
        if not isinstance(contents, dict) or contents.get("format") != self.name:
            raise BadInput(f"{path} is not {self._a_noun} saved by {makers}.")
        if (version := contents.get("format_version")) not in range(1, self.version + 1):
            raise BadInput(
                f"{path} has format version {version}; this release reads up to {self.version}. Upgrade mpi-gcrl."
            )

    @contextmanager
    def reading(self, path: Path) -> Iterator[dict[str, Any]]:
        contents = self.load(path)
        self.check(path, contents)
        with assembling(path):
            yield contents

    @property
    def _a_noun(self) -> str:
        return f"{'an' if self.noun[0] in 'aeiou' else 'a'} {self.noun}"


@contextmanager
def assembling(path: Path) -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, RuntimeError, ZeroDivisionError) as error:
        raise BadInput(f"{path} is damaged: its parts do not fit together ({type(error).__name__}).") from error
