"""Writes that a kill, a full disk or a second job cannot leave half done."""

import errno
import fcntl
import json
import os
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from mpi_utils.errors import BadInput, Failure

# The ranks of a killed job outlive their launcher by a moment.
_LOCK_SECONDS = 3.0
# 524 is the kernel's own ENOTSUPP, which Cray's DVS lets through.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 524)


class Taken(BadInput):
    """Another live process holds the lock."""


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only if the block finishes."""
    # Some file systems hold a lock only within a node, so two nodes must not write into one file.
    aside = path.with_name(f".{path.name}.{zlib.crc32(os.uname().nodename.encode()):x}.part")
    try:
        with aside.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        aside.replace(path)
        _sync_folder(path.parent)
    finally:
        aside.unlink(missing_ok=True)


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Turns a full disk or quota into one message."""
    try:
        yield
    except OSError as error:
        raise Failure(
            f"cannot write in {folder}: {error.strerror or error}. What was saved before is intact, "
            "and the same command continues from it."
        ) from error


def write_output(path: Path, contents: bytes) -> None:
    """Writes a file whose place the user chose, and makes its folder if need be."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(contents)
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot write {path}: {getattr(error, 'strerror', 'it names no file')}.") from error


def write_json(path: Path, contents: dict[str, Any]) -> None:
    with replacing(path) as file:
        file.write(json.dumps(contents, indent=2).encode() + b"\n")


def lock(path: Path, if_taken: str, wait_seconds: float = _LOCK_SECONDS) -> BinaryIO:
    """Held while the returned file is open. The kernel drops it with the process, so a dead job blocks nothing."""
    file, began = path.open("ab"), time.monotonic()
    while True:
        try:
            _lock_now(file)
        except (BlockingIOError, PermissionError) as error:  # POSIX allows lockf either
            if time.monotonic() - began < wait_seconds:
                time.sleep(0.1)
                continue
            file.close()
            raise Taken(if_taken) from error
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            print(f"warning: this file system has no locks, so keep other jobs out of {path.parent}", file=sys.stderr)
        return file


def _lock_now(file: BinaryIO) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _sync_folder(folder: Path) -> None:
    """Makes a rename outlast a crash of the node, where the file system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
