"""The child process that renders a policy's first evaluation episodes to an animated PNG."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mpi_utils.atomic import replacing
from mpi_utils.errors import one_line

NO_GL = 3
_EPISODES, _MOST_FRAMES_EACH, _SIDE, _FRAME_MILLISECONDS = 2, 100, 240, 50


def gl_works() -> bool:
    try:
        import mujoco

        model = mujoco.MjModel.from_xml_string("<mujoco/>")
        mujoco.Renderer(model, 8, 8).close()
    except Exception:  # each backend fails in a way of its own
        return False
    return True


def record(request: dict[str, Any]) -> None:
    import numpngw

    from rl_modules.envs.task import Task
    from rl_modules.evaluation import evaluation_episodes
    from rl_modules.policy import load_policy

    policy = load_policy(request["policy"])
    task = Task(request["env"], request["kwargs"] | {"render_mode": "rgb_array"})
    (env,) = task.envs(1)
    _make_cheap(env.unwrapped)
    stride = -(-task.contract.horizon // _MOST_FRAMES_EACH)
    frames: list[Any] = []

    def act_on_camera(observation: dict[str, np.ndarray], rngs: Sequence[np.random.Generator]) -> np.ndarray:
        frames.append(None if len(frames) % stride else np.ascontiguousarray(env.render()))
        action: np.ndarray = policy(observation)
        return action

    try:
        for episode in range(_EPISODES):
            evaluation_episodes(task, act_on_camera, range(episode, episode + 1), request["seed"])
    finally:
        env.close()
    out = Path(request["out"])
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as file:
        numpngw.write_apng(file, frames[::stride], delay=_FRAME_MILLISECONDS, filter_type=2)


def _make_cheap(env: Any) -> None:
    """Shadows, reflections and multisampling take most of a software renderer's time."""
    if hasattr(env, "mujoco_renderer"):
        env.mujoco_renderer.width = env.mujoco_renderer.height = _SIDE
        env.model.vis.global_.offwidth = env.model.vis.global_.offheight = _SIDE
        env.model.light_castshadow[:] = env.model.mat_reflectance[:] = env.model.vis.quality.offsamples = 0


if __name__ == "__main__":
    if not gl_works():
        sys.exit(NO_GL)
    try:
        record(json.loads(sys.argv[1]))
    except Exception as error:
        print(one_line(error))
        sys.exit(1)
