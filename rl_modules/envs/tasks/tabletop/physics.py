"""A pusher and objects that slide in the plane. Joint damping stands in for the table's friction."""

import mujoco
import numpy as np
from mujoco import rollout

from mpi_utils.errors import Failure
from rl_modules.envs.tasks.tabletop.scenes import CUBE, PUSHER_RADIUS, STRIDE, Box, Scene

_TIME_STEP, _SUBSTEPS = 0.01, 30
_HEIGHT = CUBE / 2
_SLIDES = '<joint type="slide" axis="1 0 0" damping="{0}"/><joint type="slide" axis="0 1 0" damping="{0}"/>'
_SEEN_ONLY = 'contype="0" conaffinity="0"'


def build_model(scene: Scene, objects: int) -> mujoco.MjModel:
    """Bodies 2 and on are the objects. The cameras' narrow field keeps the top view nearly orthographic."""
    half, mass = scene.half_table, 0.05 / len(scene.shape)
    shape = "".join(_box(box, f'mass="{mass}"') for box in scene.shape)
    body = f'<body>{_SLIDES.format(2)}<joint axis="0 0 1" damping="8e-4"/>{shape}</body>'
    walls = "".join(_box(box, 'rgba=".45 .4 .35 1"') for box in scene.walls)
    field = 2 * np.degrees(np.arctan(scene.half_view / 3))
    return mujoco.MjModel.from_xml_string(f"""
    <mujoco>
      <option timestep="{_TIME_STEP}" integrator="implicitfast" gravity="0 0 0"><flag island="disable"/></option>
      <statistic extent="3"/>
      <visual>
        <quality offsamples="0" shadowsize="0" numslices="16" numstacks="2" numquads="1"/>
        <headlight ambient=".5 .5 .5" diffuse=".5 .5 .5" specular="0 0 0"/>
      </visual>
      <default><geom friction=".5"/></default>
      <worldbody>
        <camera name="top" pos="0 0 3" fovy="{field}"/>
        <camera name="front" pos="0 -1.8 2.4" xyaxes="1 0 0 0 .8 .6" fovy="{field}"/>
        <geom type="box" size="{half} {half} .005" pos="0 0 -.005" rgba=".2 .2 .2 1" {_SEEN_ONLY}/>
        {walls}
        <body>
          <joint name="x" type="slide" axis="1 0 0"/><joint name="y" type="slide" axis="0 1 0"/>
          <geom type="sphere" size="{PUSHER_RADIUS}" pos="0 0 {_HEIGHT}" mass="1" group="3"/>
          <geom type="cylinder" size="{PUSHER_RADIUS} .03" pos="0 0 .03" mass="0" rgba="1 1 1 1" {_SEEN_ONLY}/>
        </body>
        {body * objects}
      </worldbody>
      <actuator><position joint="x" kp="150" kv="24.5"/><position joint="y" kp="150" kv="24.5"/></actuator>
    </mujoco>""")


def _box(box: Box, more: str) -> str:
    x, y, half_x, half_y = box
    return f'<geom type="box" pos="{x} {y} {_HEIGHT}" size="{half_x} {half_y} {_HEIGHT}" {more}/>'


class Physics:
    """Keeps no episode's state. A state is a row of time, positions and velocities."""

    def __init__(self, scene: Scene, objects: int) -> None:
        self.model, self._reach = build_model(scene, objects), scene.half_view
        self._data, self._rollout = mujoco.MjData(self.model), rollout.Rollout(nthread=0)
        # Where objects that are absent or have fallen stand: out of sight, and out of each other's way.
        self.parking = np.column_stack([10.0 + np.arange(objects), np.zeros((objects, 2))])

    def resting(self, pusher: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """The state with these first objects in play."""
        return np.concatenate([[0], pusher, *poses, *self.parking[len(poses) :], np.zeros(self.model.nv)])

    def positions(self, states: np.ndarray) -> np.ndarray:
        return states[:, 1 : 1 + self.model.nq]

    def poses(self, states: np.ndarray) -> np.ndarray:
        """A view [states, objects, 3]."""
        return self.positions(states)[:, 2:].reshape(len(states), len(self.parking), 3)

    def advance(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        targets = (states[:, 1:3] + STRIDE * actions.clip(-1, 1)).clip(-self._reach, self._reach)
        controls = np.repeat(targets[:, None], _SUBSTEPS, 1)
        after: np.ndarray = self._rollout.rollout(self.model, self._data, states, controls)[0][:, -1]
        if not np.allclose(after[:, 0] - states[:, 0], _SUBSTEPS * _TIME_STEP):  # MuJoCo stops the clock
            raise Failure("the table's simulation diverged. Were the actions finite?")
        return after
