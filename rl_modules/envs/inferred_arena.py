"""An arena for any task: its own if it declares one, and otherwise one worked out from its resets and its reward."""

import numpy as np

from mpi_utils.errors import BadInput
from rl_modules.envs.arena import Arena
from rl_modules.envs.rotations import unit_spans
from rl_modules.envs.task import Task

_RESETS, _HALVINGS = 100, 20


def arena_of(task: Task) -> Arena:
    (env,) = task.envs(1)
    if env.has_wrapper_attr("arena") and isinstance(declared := env.get_wrapper_attr("arena"), Arena):
        return declared
    if not task.contract.two_valued:
        raise BadInput(
            f"'{task.id}' has no sparse reward to tell its success radius from. Give it an `arena` attribute; "
            "see docs/your-own-task.md."
        )
    seen = [{key: np.array(value) for key, value in env.reset(seed=seed)[0].items()} for seed in range(_RESETS)]
    starts, goals = (np.array([one[key] for one in seen], np.float32) for key in ("achieved_goal", "desired_goal"))
    radius, both = success_radius(task, starts, goals), np.vstack([starts, goals])
    return Arena(both.min(0), both.max(0), starts.mean(0), goals, radius, 2 * radius, radius, 4 * radius)


def success_radius(task: Task, starts: np.ndarray, goals: np.ndarray) -> float:
    """The median distance from a goal, on the way to its start, at which a sparse reward stops paying."""
    arcs = unit_spans(np.vstack([starts, goals]))

    def after(part: np.ndarray) -> np.ndarray:
        points: np.ndarray = goals + part * (starts - goals)
        for arc in arcs:  # a reward may read a shortened quaternion as a turn
            points[:, arc] /= np.linalg.norm(points[:, arc], axis=1, keepdims=True).clip(1e-12)
        return points

    near, far = np.zeros((len(goals), 1)), np.ones((len(goals), 1))
    for _ in range(_HALVINGS):  # the part of the way to each start at which success stops
        middle = (near + far) / 2
        succeeds = task.rewarded(after(middle), goals)[:, None]
        near, far = np.where(succeeds, middle, near), np.where(succeeds, far, middle)
    return float(np.median(np.linalg.norm(after(far) - goals, axis=1)))
