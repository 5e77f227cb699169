"""Steps several stock Fetch environments' simulations, without the Python around each one.

It gives the stock observations, rewards and endings, bit for bit. Resets are the environments' own.
"""

from collections.abc import Sequence
from typing import Any

import gymnasium
import mujoco
import numpy as np
from gymnasium_robotics.utils.rotations import mat2euler

from rl_modules.envs.vector import Observation, StepResult

TASKS = {f"Fetch{name}{kind}-v4" for name in ("Reach", "Push", "PickAndPlace", "Slide") for kind in ("", "Dense")}
_METRES_PER_ACTION, _TURN = 0.05, np.array([1.0, 0, 1, 0])


class LeanFetch:
    def __init__(self, envs: Sequence[gymnasium.Env], time_limit: int) -> None:
        self._envs, self._time_limit = envs, time_limit
        self._robots: list[Any] = [env.unwrapped for env in envs]
        self._robot = robot = self._robots[0]
        self._model = model = robot.model  # the copies are equal, and one stays in the cache
        self._hand, self._grip = model.body("robot0:gripper_link").id, model.site("robot0:grip").id
        self._object = model.site("object0").id if robot.has_object else None
        finger = model.joint("robot0:r_gripper_finger_joint")  # the left one follows it
        self._fingers, self._finger_speeds = (slice(at[0], at[0] + 2) for at in (finger.qposadr, finger.dofadr))
        self._driven = model.jnt_qposadr[model.actuator_trnid[:, 0]]
        self._jacobians = np.zeros((3, 3, model.nv))  # the grip's movement, the object's, and the object's turning

    def reset(self, seeds: Sequence[int]) -> list[Observation]:
        seen = [env.reset(seed=seed)[0] for env, seed in zip(self._envs, seeds, strict=True)]
        self._goals, self._steps = np.array([each["desired_goal"] for each in seen]), [0] * len(seen)
        return seen

    def step(self, episodes: Sequence[int], actions: np.ndarray) -> list[StepResult]:
        robot, actions = self._robot, actions.clip(-1, 1)
        simulations, readings = [self._robots[episode].data for episode in episodes], np.zeros((len(episodes), 28))
        # In three passes, since each step of the physics drives Python's own code out of the cache.
        for data, move, grip in zip(
            simulations, actions[:, :3] * _METRES_PER_ACTION, actions[:, 3].tolist(), strict=True
        ):
            self._command(data, move, grip)
        for data in simulations:
            mujoco.mj_step(self._model, data, robot.n_substeps)
        for episode, data, row in zip(episodes, simulations, readings, strict=True):
            self._read(data, row)
            self._steps[episode] += 1
        (obs, achieved), goals = self._observations(readings), self._goals[episodes]
        outcomes = (robot.compute_reward(achieved, goals, None), robot._is_success(achieved, goals))
        return [
            (
                {"observation": seen, "achieved_goal": at, "desired_goal": goal},
                reward,
                False,
                self._steps[episode] >= self._time_limit,
                {"is_success": success},
            )
            for episode, seen, at, goal, reward, success in zip(episodes, obs, achieved, goals, *outcomes, strict=True)
        ]

    def _command(self, data: Any, move: np.ndarray, grip: float) -> None:
        if len(self._driven):
            data.ctrl = data.qpos[self._driven] + (0.0 if self._robot.block_gripper else grip)
        data.mocap_pos[0] = data.xpos[self._hand] + move
        data.mocap_quat[0] = data.xquat[self._hand] + _TURN

    def _read(self, data: Any, row: np.ndarray) -> None:
        if self._robot.block_gripper:
            data.qpos[self._fingers] = 0
            # Of the stock environment's mj_forward, only these two parts are ever read.
            mujoco.mj_kinematics(self._model, data)
            mujoco.mj_comPos(self._model, data)
        of_grip, of_object, of_turning = self._jacobians
        mujoco.mj_jacSite(self._model, data, of_grip, None, self._grip)
        if self._object is not None:
            mujoco.mj_jacSite(self._model, data, of_object, of_turning, self._object)
            row[3:6], row[19:] = data.site_xpos[self._object], data.site_xmat[self._object]
        row[:3], row[6:8], row[8:10] = (
            data.site_xpos[self._grip],
            data.qpos[self._fingers],
            data.qvel[self._finger_speeds],
        )
        row[10:19] = (self._jacobians @ data.qvel).ravel()

    def _observations(self, readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """And the achieved goals."""
        grip, thing, fingers = readings[:, :3], readings[:, 3:6], readings[:, 6:8]
        moves = readings[:, 8:19] * self._robot.dt
        finger_moves, grip_move, thing_move, turn = moves[:, :2], moves[:, 2:5], moves[:, 5:8], moves[:, 8:]
        if self._object is None:
            return np.hstack([grip, fingers, grip_move, finger_moves]), grip
        angles = mat2euler(readings[:, 19:].reshape(-1, 3, 3))
        parts = [grip, thing, thing - grip, fingers, angles, thing_move - grip_move, turn, grip_move, finger_moves]
        return np.hstack(parts), thing
