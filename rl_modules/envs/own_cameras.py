"""Lets a task render its own observations with MuJoCo, in many copies and in a process that began without OpenGL."""

import functools
import os
import sys
from typing import Any

import mujoco
from gymnasium.envs.mujoco import mujoco_rendering

from rl_modules.envs import gl


@functools.cache
def allow_rendering() -> None:
    """It loads no OpenGL library. A task's first image does."""
    vars(mujoco_rendering)["OffScreenViewer"] = _Viewer
    if os.environ.get("MUJOCO_GL") == "disable":
        mujoco.GLContext = sys.modules[mujoco.Renderer.__module__].gl_context.GLContext = _Context


class _Context:
    """In place of mujoco.GLContext."""

    def __init__(self, width: int, height: int) -> None:
        self._context = gl.new_context(width, height)

    def make_current(self) -> None:
        self._context.make_current()

    def free(self) -> None:
        """MuJoCo frees its buffers next, in whichever context is current. The context itself is freed at exit."""
        self.make_current()


class _Viewer(mujoco_rendering.OffScreenViewer):
    """Gymnasium's draws and frees in the context that was made last, which may be another copy's."""

    def _get_opengl_backend(self, width: int, height: int) -> None:
        named = os.environ.get("MUJOCO_GL")
        # Gymnasium would begin with GLFW, which aborts the process where there is no display.
        if named == "disable" or not (named or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            self.opengl_context = _Context(width, height)
        else:
            super()._get_opengl_backend(width, height)

    def render(self, *arguments: Any, **options: Any) -> Any:
        self.make_context_current()
        return super().render(*arguments, **options)

    def free(self) -> None:
        if (buffers := vars(self).pop("con", None)) and not sys.is_finalizing():
            self.make_context_current()
            buffers.free()
            self.opengl_context.free()
