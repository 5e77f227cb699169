"""An arena for any task: its own if it declares one, and otherwise one worked out from its resets and its reward."""

import numpy as np

from mpi_utils.errors import BadInput
from rl_modules.envs.arena import Arena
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
    near, far = np.zeros((_RESETS, 1)), np.ones((_RESETS, 1))
    for _ in range(_HALVINGS):  # the part of the way to each start at which success stops
        middle = (near + far) / 2
        succeeds = task.rewarded(goals + middle * (starts - goals), goals)[:, None]
        near, far = np.where(succeeds, middle, near), np.where(succeeds, far, middle)
    radius, both = float(np.median(np.linalg.norm(far * (starts - goals), axis=1))), np.vstack([starts, goals])
    return Arena(both.min(0), both.max(0), starts.mean(0), goals, radius, 2 * radius, radius, 4 * radius)
