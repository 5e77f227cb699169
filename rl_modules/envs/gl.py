"""Which OpenGL library to use, and the context of a process whose observations are images."""

import atexit
import functools
import importlib
import os
import subprocess
import sys
from typing import Any

from mpi_utils.errors import BadInput

# Training sets MUJOCO_GL to "disable", so that importing mujoco needs no GL, and leaves the user's choice here.
CHOICE = "MPI_GCRL_GL"
# Software comes first: it gives every rank the same pixels, and small images are no faster on a GPU.
_BACKENDS = ("osmesa", "egl")
_TIMEOUT_SECONDS = 120


def chosen_backend() -> str:
    """The OpenGL library that the user named in MUJOCO_GL, or "" for none."""
    named = os.environ.get("MUJOCO_GL", "")
    return os.environ.get(CHOICE, named) if named == "disable" else named


def without_gl() -> dict[str, str]:
    """The environment variables under which importing mujoco loads no GL library, which would fail without one."""
    return {"MUJOCO_GL": "disable", CHOICE: chosen_backend()}


def video_backends() -> list[str]:
    """The libraries that a video's child process tries in turn."""
    return [chosen_backend()] if chosen_backend() else ["egl", "osmesa", "glfw"]


def no_gl_advice() -> str:
    tried = f"MUJOCO_GL={chosen_backend()} does not work here; unset it or" if chosen_backend() else "no OpenGL found;"
    return f"{tried} install OSMesa (apt install libosmesa6)"


def gl_works() -> bool:
    try:
        import mujoco

        model = mujoco.MjModel.from_xml_string("<mujoco/>")
        mujoco.Renderer(model, 8, 8).close()
    except Exception:  # each backend fails in a way of its own
        return False
    return True


def make_current() -> None:
    _context().make_current()


def new_context(width: int, height: int) -> Any:
    return _open(_working_backend(), width, height)


@functools.cache
def _context() -> Any:
    return new_context(8, 8)


@functools.cache
def _working_backend() -> str:
    backends = _BACKENDS if chosen_backend() in ("", "disable") else [chosen_backend()]
    for backend in backends:
        # In a child first, since a failing GL library can abort whoever loads it.
        trial = [sys.executable, "-m", __name__, backend]
        environment = os.environ | {"MUJOCO_GL": "disable"}
        if subprocess.run(trial, env=environment, capture_output=True, timeout=_TIMEOUT_SECONDS).returncode == 0:
            return backend
    raise BadInput(
        f"images need OpenGL, and {' or '.join(backends)} does not work here. "
        "Install OSMesa (apt install libosmesa6), and unset MUJOCO_GL."
    )


def _open(backend: str, width: int = 8, height: int = 8) -> Any:
    os.environ.setdefault("LP_NUM_THREADS", "0")  # Mesa would start a thread for each core on each rank
    context = importlib.import_module(f"mujoco.{backend}").GLContext(width, height)
    # Registered last and so run first: EGL's own handler would close the display that freeing the context needs.
    atexit.register(context.free)
    context.free = lambda: None  # its destructor would free it again, when the GL modules may be gone
    return context


if __name__ == "__main__":
    import mujoco

    context = _open(sys.argv[1])
    context.make_current()
    mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), 50).free()
