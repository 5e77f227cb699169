"""The scripted pusher. It keeps no memory, so a policy can copy it from single steps."""

from dataclasses import dataclass

import numpy as np

from rl_modules.envs.entities import POSITION
from rl_modules.envs.tasks.tabletop.rows import Rows
from rl_modules.envs.tasks.tabletop.scenes import STRIDE, Scene, wrapped
from rl_modules.envs.vector import Observation

# Points of the plane are complex numbers. Lengths are in metres and angles in radians.
_ORBIT, _TOUCHING, _BEHIND, _LEAD, _PUSH, _GOOD_ENOUGH = 0.062, 0.042, 0.5, 0.8, 0.05, 0.6
_T_ORBIT, _T_LEVER, _T_SWEEP = 0.09, 0.042, 0.6
_CORRIDOR_MOUTH = 0.0


@dataclass(frozen=True)
class Pusher:
    scene: Scene

    def __call__(self, observation: Observation) -> np.ndarray:
        scene, goal = self.scene, observation["desired_goal"]
        rows = Rows(scene, goal.shape[1] // Rows(scene, 1).goal_width)
        pusher = _complex(observation["observation"][:, POSITION])
        poses, goals = rows.poses(observation["observation"]), rows.poses(goal)
        places, targets = _complex(poses), _complex(goals)
        on_table = (abs(poses[..., :2]) <= scene.half_table).all(-1)
        wanting = (rows.errors(observation["achieved_goal"], goal)[0] > _GOOD_ENOUGH * scene.threshold) & on_table
        # The nearest object first, but in a corridor the one that goes deepest.
        order = -targets.real if scene.walls else abs(places - pusher[:, None])
        served = np.arange(len(goal)), np.where(wanting, order, np.inf).argmin(1)
        place, target = places[served], targets[served]
        if scene.turns:
            move = _turn(pusher - place, poses[served][:, 2], goals[served][:, 2])
        else:
            lined_up = (abs(place.imag) < 0.02) | (place.real > _CORRIDOR_MOUTH + 0.04)
            move = _push(
                pusher - place, (np.where(lined_up, target, _CORRIDOR_MOUTH) if scene.walls else target) - place
            )
        action = np.column_stack([move.real, move.imag]) * wanting.any(1, keepdims=True) / STRIDE
        return action / np.maximum(abs(action).max(1, keepdims=True), 1)  # clipping would bend the direction


def _push(pusher: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """Circle the cube until behind it, then drive through its centre. Both points are seen from the cube."""
    ahead = np.exp(1j * np.angle(goal))
    local = -pusher / ahead  # positive and real when straight behind
    drive = np.minimum(0.9 * abs(goal), _PUSH) + np.maximum(local.real - _TOUCHING, 0) + 1.2j * local.imag
    return ahead * np.where(abs(np.angle(local)) < _BEHIND, drive, -_circle(local, _ORBIT))


def _turn(pusher: np.ndarray, yaw: np.ndarray, goal_yaw: np.ndarray) -> np.ndarray:
    """Circle the T to the trailing side of its stem, then sweep the stem round."""
    turn = wrapped(goal_yaw - yaw)
    side = np.exp(1j * (yaw + np.pi - np.sign(turn) * 0.75))
    local = pusher / side
    sweep = _T_LEVER * np.exp(1j * np.sign(turn) * (0.2 + np.minimum(0.8 * abs(turn), _T_SWEEP))) - local
    ready = abs(np.angle(local)) < 0.45
    inside = ~ready & (abs(local) < 0.7 * _T_ORBIT)
    move = np.where(inside, local * (_T_ORBIT / np.maximum(abs(local), 1e-6) - 1), _circle(local, _T_ORBIT))
    return side * np.where(ready, np.where(abs(local) > 0.07, _T_LEVER - local, sweep), move)


def _circle(local: np.ndarray, orbit: float) -> np.ndarray:
    """A move round the origin towards the positive real axis: to the orbit's tangent, and a little on."""
    sweep = np.arccos(orbit / np.maximum(abs(local), orbit)) + _LEAD
    angle = np.angle(local)
    return 1.15 * (orbit * np.exp(1j * (angle - np.clip(angle, -sweep, sweep))) - local)


def _complex(points: np.ndarray) -> np.ndarray:
    return points[..., 0] + 1j * points[..., 1]
