"""Records evaluation episodes in a child process, since a failing GL library can abort whoever loads it."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from mpi_utils.errors import one_line, require_extra
from rl_modules.acting.policy import Policy
from rl_modules.acting.saved_policy import present_world
from rl_modules.envs.gl import no_gl_advice, video_backends
from rl_modules.envs.recorder import EPISODES, NO_GL, pack_users_code
from rl_modules.envs.task import Task

_TIMEOUT_SECONDS = 300


def require_format(video_format: str | None) -> None:
    if video_format == "mp4":
        require_extra("mp4", "--video-format mp4", "imageio_ffmpeg")


def record_skills(
    policy_file: Path,
    policy: Policy,
    task: Task,
    folder: Path,
    seed: int = 0,
    episodes: int = 1,
    only: int | None = None,
    suffix: str = ".png",
) -> Iterator[str]:
    """A video of each skill, in the world of the latest. It gives up at the first that fails."""
    assert policy.skills is not None
    shown = Task(task.id, present_world(policy, task) | task.kwargs)
    for skill in range(len(policy.skills)) if only is None else [only]:
        yield (line := record(policy_file, shown, folder / f"skill-{skill}{suffix}", seed, episodes, skill))
        if line.startswith("no video"):
            return


def record(
    policy_file: Path, task: Task, out: Path, seed: int = 0, episodes: int = EPISODES, skill: int | None = None
) -> str:
    """Returns one line for the user: where the video is, or what to do to get one."""
    if "rgb_array" not in task.envs(1)[0].metadata.get("render_modes", ()):
        return f"no video: '{task.id}' does not list rgb_array among the render_modes of its metadata"
    files = {"policy": str(policy_file), "out": str(out), "skill": skill}
    request = json.dumps(files | {"env": task.id, "kwargs": task.kwargs, "seed": seed, "episodes": episodes})
    try:
        users_code = pack_users_code(task.id)
    except Exception as error:  # pickling fails in many ways
        return f"no video: the task cannot be sent to the process that renders it ({one_line(error)})"
    for backend in video_backends():
        try:
            child = subprocess.run(
                [sys.executable, "-m", "rl_modules.envs.recorder", request],
                env=os.environ | {"MUJOCO_GL": backend, "PYTHONPATH": os.pathsep.join(sys.path)},
                input=users_code,
                capture_output=True,
                text=True,
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return f"no video: rendering with {backend} took more than {_TIMEOUT_SECONDS} s"
        if child.returncode == 0:
            shown = json.loads(out.with_suffix(".json").read_text())["episodes"]
            outcomes = "; ".join(f"return {episode['return']:.4g} in {episode['length']} steps" for episode in shown)
            return f"video: {out} ({outcomes})"
        if child.returncode > 0 and child.returncode != NO_GL:
            return f"no video: {(child.stdout.strip().splitlines() or ['the renderer failed'])[-1]}"
    return f"no video: {no_gl_advice()}, then run launch.evaluate --video"
