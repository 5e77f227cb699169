"""Pairs a saved policy with a task that it fits."""

import sys
from typing import Any

from launch.provenance import simulator_warning
from mpi_utils.errors import BadInput
from rl_modules.envs import catalog
from rl_modules.envs.task import Task
from rl_modules.policy import Policy, load_policy


def policy_and_task(
    path: str, env: str | None, env_kwargs: dict[str, Any] | None, env_noise: float | None, warn: bool
) -> tuple[Policy, Task]:
    """Without `env`, the task is the one that the policy was trained on."""
    policy = load_policy(path)
    env_id, kwargs = catalog.recorded_task(path, policy.origin, env, env_kwargs)
    task = Task(env_id, catalog.with_noise(kwargs, env_noise))
    if task.contract.sizes != policy.inputs.sizes:
        raise BadInput(f"{path} has {policy.inputs.sizes}, but {task.id} has {task.contract.sizes}.")
    if warn and (warning := simulator_warning(path, policy.origin.get("versions", {}))):
        print(warning, file=sys.stderr, flush=True)
    return policy, task
