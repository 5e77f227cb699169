"""One array for all the ranks of a node, in an MPI shared-memory window.

MPICH and Open MPI unlink the window's file in /dev/shm once the ranks have mapped it, so no end of a job leaves it.
"""

import gc
import os
import shutil
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import numpy as np

from mpi_utils.group import Group

FOLDER = "/dev/shm"
_windows: list["NodeMemory"] = []


def has_room(size: int) -> bool:
    """Pages are claimed only when written, and a lack of them then kills the job. So half is left to other jobs."""
    return os.path.isdir(FOLDER) and size <= shutil.disk_usage(FOLDER).free / 2


class NodeMemory:
    """The members of a group that are on one node, the first of which `writes` for them. Every member makes one."""

    def __init__(self, group: Group) -> None:
        from mpi4py import MPI

        comm = MPI.Intracomm(group.comm.Split_type(MPI.COMM_TYPE_SHARED, group.rank))
        self._node = Group(comm, group.sleeps, group.waiting, group.yields)
        self.writes = self._node.is_root

    def allocate(self, count: int) -> np.ndarray:
        """The one array, of `count` float32 values."""
        from mpi4py import MPI

        self._window = MPI.Win.Allocate_shared(4 * count * self.writes, 4, comm=self._node.comm)
        self._window.Lock_all(MPI.MODE_NOCHECK)  # Sync is allowed only under a lock
        values = np.frombuffer(cast(memoryview, self._window.Shared_query(0)[0]), np.float32, count)
        self._values = weakref.ref(values)
        _windows.append(self)
        return values

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Every member enters this. None reads the array before the block has ended, or is still reading it."""
        self._node.barrier()
        yield
        self._window.Sync()
        self._node.barrier()
        self._window.Sync()

    def _free_if_unused(self) -> None:
        if not any(self._node.gather_all(self._values() is not None)):
            self._window.Unlock_all()
            self._window.Free()
            self._node.comm.Free()
            _windows.remove(self)


def free_unused() -> None:
    """Frees the windows that no array refers to any more, on any rank. Every rank of the job calls it."""
    if _windows:
        gc.collect()
    for memory in list(_windows):
        memory._free_if_unused()
