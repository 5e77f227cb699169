"""The OpenGL context of a process whose observations are images."""

import atexit
import functools
import importlib
import os
import subprocess
import sys
from typing import Any

from mpi_utils.errors import BadInput

# Commands set MUJOCO_GL to "disable", so that importing mujoco needs no GL, and leave the user's choice here.
_CHOICES = ("MUJOCO_GL", "MPI_GCRL_GL")
# Software comes first: it gives every rank the same pixels, and small images are no faster on a GPU.
_BACKENDS = ("osmesa", "egl")
_TIMEOUT_SECONDS = 120


def make_current() -> None:
    _context().make_current()


@functools.cache
def _context() -> Any:
    chosen = [backend for name in _CHOICES if (backend := os.environ.get(name, "disable")) != "disable"]
    backends = chosen[:1] or _BACKENDS
    for backend in backends:
        # In a child first, since a failing GL library can abort whoever loads it.
        trial = [sys.executable, "-m", __name__, backend]
        environment = os.environ | {"MUJOCO_GL": "disable"}
        if subprocess.run(trial, env=environment, capture_output=True, timeout=_TIMEOUT_SECONDS).returncode == 0:
            return _open(backend)
    raise BadInput(
        f"images need OpenGL, and {' or '.join(backends)} does not work here. "
        "Install OSMesa (apt install libosmesa6), and unset MUJOCO_GL."
    )


def _open(backend: str) -> Any:
    os.environ.setdefault("LP_NUM_THREADS", "0")  # Mesa would start a thread for each core on each rank
    atexit.register(_context.cache_clear)  # frees it while the library that it needs is still loaded
    return importlib.import_module(f"mujoco.{backend}").GLContext(8, 8)


if __name__ == "__main__":
    import mujoco

    context = _open(sys.argv[1])
    context.make_current()
    mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), 50).free()
