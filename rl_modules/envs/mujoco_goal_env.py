"""A goal task that is made of a user's MuJoCo model."""

import os
from collections.abc import Sequence
from typing import Any

import gymnasium
import mujoco
import numpy as np
from gymnasium import spaces

from mpi_utils.errors import BadInput, one_line, unknown_name
from mpi_utils.paths import user_path
from rl_modules.envs.vector import Observation, StepResult

_PIXELS = 480
_START_NOISE = 0.05  # of each joint's range
_ONE_AXIS = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))


class MujocoGoalEnv(gymnasium.Env[Any, Any]):
    """The task of bringing a body or a site to a place. It pays 0 within `radius` of that, and otherwise -1.

    The actions are the model's controls. The observation is the places of its sites, then its joints' positions, their
    speeds and the actuators' states. A subclass may override `draw_start` and `draw_goal`.

    Args:
        xml_path: An MJCF file.
        achieved: The name of the site, or else the body, whose place is the achieved goal.
        radius: The distance from the goal that counts as a success.
        goals: The low and the high corner of the box that goals are drawn from. Without it, a goal is where a random
            pose of the joints puts `achieved`.
        seconds_per_step: The simulated time of a step.

    Attributes:
        model, data: MuJoCo's.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        xml_path: str | os.PathLike[str],
        achieved: str,
        radius: float = 0.05,
        goals: Sequence[Sequence[float]] | None = None,
        seconds_per_step: float = 0.04,
        render_mode: str | None = None,
    ) -> None:
        try:
            self.model = mujoco.MjModel.from_xml_path(str(user_path(xml_path)))
        except ValueError as error:
            raise BadInput(f"MuJoCo cannot load {xml_path} ({one_line(error)}).") from error
        model, self.radius, self.render_mode = self.model, radius, render_mode
        self.data, self._renderer, self.goal = mujoco.MjData(model), None, np.zeros(3)
        self._place, body = self._find(achieved)
        self._substeps = max(1, round(seconds_per_step / model.opt.timestep))
        self.metadata = self.metadata | {"render_fps": round(1 / (self._substeps * model.opt.timestep))}
        if not model.nu:
            raise BadInput(f"{xml_path} has no actuators, so there is nothing to control. Add an <actuator> section.")
        if not (radius > 0 and (goals is None or np.shape(goals) == (2, 3))):
            raise BadInput("radius must be above 0, and goals the two corners [[x, y, z], [x, y, z]] of a box.")
        # Hinges and slides with a range to draw from. A hinge without limits has a whole turn.
        is_hinge, is_limited = model.jnt_type == _ONE_AXIS[0], model.jnt_limited.astype(bool)
        posed = is_hinge | (is_limited & np.isin(model.jnt_type, _ONE_AXIS))
        self._joints, self._goals = model.jnt_qposadr[posed], goals
        self._ranges = np.where(is_limited[:, None], model.jnt_range, (-np.pi, np.pi))[posed].T
        moving = model.body_rootid[model.jnt_bodyid] == model.body_rootid[body]
        if goals is None and not (moving & posed).any():
            raise BadInput(
                f"no hinge or limited slide moves '{achieved}', so poses cannot show where its goals lie. "
                "Give their box, as in goals=[[-0.2, -0.2, 0], [0.2, 0.2, 0]]."
            )
        controls = np.where(model.actuator_ctrllimited[:, None], model.actuator_ctrlrange, (-np.inf, np.inf))
        self.action_space = spaces.Box(*controls.T.astype(np.float32))
        self.observation_space = spaces.Dict(
            {key: spaces.Box(-np.inf, np.inf, part.shape, np.float64) for key, part in self._observe().items()}
        )

    def draw_start(self) -> None:
        """Sets `data.qpos`, which holds the model's first keyframe or else its rest pose. This adds a little noise."""
        noise = _START_NOISE * np.ptp(self._ranges, axis=0) * self.np_random.uniform(-1, 1, len(self._joints))
        self.data.qpos[self._joints] = (self.data.qpos[self._joints] + noise).clip(*self._ranges)

    def draw_goal(self) -> np.ndarray:
        """A place [3]. Draw from `self.np_random` alone, so that runs repeat."""
        if self._goals is not None:
            return self.np_random.uniform(*np.sort(self._goals, axis=0))
        start = self.data.qpos.copy()
        self.data.qpos[self._joints] = self.np_random.uniform(*self._ranges)
        mujoco.mj_kinematics(self.model, self.data)
        self.data.qpos = start
        return self._place.copy()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        mujoco.mj_resetDataKeyframe(self.model, self.data, 0)  # the rest pose, if there is none
        self.draw_start()
        mujoco.mj_kinematics(self.model, self.data)
        self.goal = np.array(self.draw_goal(), float)
        return self._observe(), {}

    def step(self, action: np.ndarray) -> StepResult:
        self.data.ctrl = action
        mujoco.mj_step(self.model, self.data, self._substeps)
        seen = self._observe()
        reward = float(self.compute_reward(seen["achieved_goal"], self.goal, {}))
        return seen, reward, False, False, {"is_success": reward == 0}

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> np.ndarray:
        return np.asarray((np.linalg.norm(achieved_goal - desired_goal, axis=-1) <= self.radius) - 1.0)

    def render(self) -> Any:
        """From the model's first camera, if it has one. The goal is a red ball."""
        size = min(_PIXELS, self.model.vis.global_.offheight, self.model.vis.global_.offwidth)
        renderer = self._renderer = self._renderer or mujoco.Renderer(self.model, size, size)
        mujoco.mj_camlight(self.model, self.data)
        renderer.update_scene(self.data, 0 if self.model.ncam else -1)
        scene, ball, red = renderer.scene, mujoco.mjtGeom.mjGEOM_SPHERE, np.array([1, 0, 0, 0.5], np.float32)
        mujoco.mjv_initGeom(scene.geoms[scene.ngeom], ball, np.full(3, self.radius), self.goal, np.eye(3).ravel(), red)
        scene.ngeom += 1
        return renderer.render()

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()
        self._renderer = None

    def _find(self, name: str) -> tuple[np.ndarray, int]:
        """A view of its place, and its body."""
        sites = [self.model.site(number).name for number in range(self.model.nsite)]
        bodies = [self.model.body(number).name for number in range(1, self.model.nbody)]
        if name and name in sites:
            return self.data.site(name).xpos, self.model.site_bodyid[sites.index(name)]
        if name and name in bodies:
            return self.data.body(name).xpos, self.model.body(name).id
        raise unknown_name("site or body", name, [*filter(None, sites + bodies)])

    def _observe(self) -> Observation:
        data = self.data
        mujoco.mj_kinematics(self.model, data)  # a step leaves the places of before its last substep
        state = np.concatenate([data.site_xpos.ravel(), data.qpos, data.qvel, data.act])
        return {"observation": state, "achieved_goal": self._place.copy(), "desired_goal": self.goal.copy()}
