"""Pairs a saved policy with a task, or with settings, that it fits."""

import sys
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from mpi_utils.errors import BadInput
from mpi_utils.group import Group
from rl_modules.acting.policy import Policy
from rl_modules.acting.policy_file import load_policy
from rl_modules.envs import REPEAT, catalog
from rl_modules.envs.identity import task_identity
from rl_modules.envs.task import Task
from rl_modules.records.provenance import simulator_warning, versions


def origin_of(task: Task, method: str, epoch: int) -> dict[str, Any]:
    """What a policy records of its training, so that it can meet the same task again."""
    origin = {
        "env": task.id,
        "env_kwargs": task.kwargs,
        "method": method,
        "versions": versions(task.packages),
        "epoch": epoch,
    }
    origin |= {"time_limit": task.time_limit, "flat_layout": task.flat_layout, "action_shape": task.spec.actions.shape}
    origin |= {"achieved_columns": task.spec.goal and task.spec.goal.declared_columns, "most_copies": task.most_copies}
    origin |= {"first_choice": task.spec.actions.first_choice} if task.spec.actions.is_discrete else {}
    origin |= {"goal_columns": asdict(task.goal_columns)} if task.goal_columns else {}
    origin |= {} if task.spec.goal else {"success_key": task.contract.success_key}
    return origin | {"task_identity": task_identity(task)}


def policy_and_task(
    path: str, env: str | None, env_kwargs: dict[str, Any] | None, env_noise: float | None, world: Group
) -> tuple[Policy, Task]:
    """Without `env`, the task is the one that the policy was trained on. It is probed, as a dataset needs."""
    policy = load_policy(path)
    return policy, task_for(policy, path, env, env_kwargs, env_noise, world, probes=True)


def task_for(
    policy: Policy,
    path: str,
    env: str | None,
    env_kwargs: dict[str, Any] | None,
    env_noise: float | None,
    world: Group | None,
    probes: bool = False,
) -> Task:
    """The task as the policy met it in training, but for what the user gives. `path` names the policy in messages.

    `world` holds the ranks that each build it, unless this process is alone.
    """
    origin, given = policy.origin, env_kwargs or {}
    env_id, kwargs = catalog.recorded_task(path, origin, env, given)
    if kwargs.get(catalog.ROBOT) and world and world.size > 1:
        raise BadInput(f"{path} was trained with --robot true, and each rank would open the machine. Leave out mpirun.")
    trained_with = origin.get("env_kwargs") or {}
    if "env" in origin and (repeat := policy.action_repeat) != catalog.action_repeat(kwargs):
        raise BadInput(f"{path} has learned to hold each action for {repeat} step(s). Leave out {REPEAT}.")
    changed = {name for name, value in given.items() if name != catalog.NOISE and trained_with.get(name) != value}
    is_same = catalog.is_same_task(env_id, origin.get("env") or "")
    # Only another id is surely another task: a function of any name may build the one of training.
    is_another = not is_same and catalog.is_registered(env_id) and catalog.is_registered(origin.get("env") or "")

    task = Task(env_id, catalog.with_noise(kwargs, env_noise), policy.encoder, origin.get("most_copies"), probes)
    if not (task.suite.is_tested or probes) and not (is_same and not changed and _copies_were_tried(origin, task)):
        task.most_copies = task.copy_limit = 1  # only actions could show whether its copies affect one another
    fewer_keys = {catalog.ONLY_GOAL_KEYS: True} if task.has_further_keys and origin.get("reads_one_key") else {}
    if changes := fewer_keys | present_world(policy, task):
        task.close()
        task = task.with_arguments(changes)

    _require_fit(policy, path, task)
    if not (task.spec.goal or probes) and is_same:  # only a step shows whether such a task reports success
        task.contract = replace(task.contract, success_key=origin.get("success_key", ""))
    # An argument may set the limit, as a table's count of objects does.
    limits = [catalog.declared_horizon(env_id, each) for each in (trained_with, kwargs)]
    asks_for_limit = "max_episode_steps" in given or (changed and (not limits[1] or limits[0] != limits[1]))
    if "time_limit" in origin and not asks_for_limit and not is_another:
        _require_time_limit(path, task, origin["time_limit"])
    if (not world or world.is_root) and (warning := simulator_warning(path, origin.get("versions", {}))):
        print(warning, file=sys.stderr, flush=True)
    return task


def _copies_were_tried(origin: dict[str, Any], task: Task) -> bool:
    """Whether training found out how many copies of this task can run at once. All lambdas have one name."""
    if task.id.endswith("<lambda>"):
        return origin.get("task_identity") == task_identity(task)
    return "most_copies" in origin


def _require_fit(policy: Policy, path: str, task: Task) -> None:
    if not policy.fits(task.spec.sizes) or policy.entities not in (None, task.entities):
        padding = " An MLP takes another count only if both tasks have the same `slots`." if task.entities else ""
        raise BadInput(f"{path} has {policy.inputs.sizes}, but {task.id} has {task.spec.sizes}.{padding}")
    if policy.first_choice != task.spec.actions.first_choice:
        raise BadInput(f"{path} and {task.id} do not have the same kind of actions, discrete or continuous.")
    bounds = np.array([task.spec.actions.low, task.spec.actions.high])
    policy.take_bounds_if_unknown(*bounds)
    learned = np.array([policy.inputs.action_low.numpy(), policy.inputs.action_high.numpy()])
    if not np.allclose(learned, bounds, rtol=1e-5, atol=0):
        was, now = (f"from {low} to {high}" for low, high in (learned, bounds))
        raise BadInput(
            f"{path} was trained with action bounds {was}, and those of {task.id} are {now}. Restore them, or "
            "train for the new ones, starting from this policy with --init-policy."
        )


def _require_time_limit(path: str, task: Task, steps: int) -> None:
    if (
        task.spec.keeps_own_clock and not task.contract.probed
    ):  # only playing shows the limit, so episodes get room to outlast it
        task.spec = replace(task.spec, time_limit=(steps // task.repeat + 1) * task.repeat)
        task.expected_time_limit = steps
    elif task.time_limit != steps:
        raise other_time_limit(path, task, steps, str(task.time_limit))


def other_time_limit(path: str, task: Task, trained: int, found: str) -> BadInput:
    return BadInput(
        f"{path} was trained with a time limit of {trained} steps, and that of {task.id} is {found}, so their scores "
        """would not compare. To use a limit on purpose, give it: --env-kwargs '{"max_episode_steps": N}'."""
    )


def present_world(policy: Policy, task: Task) -> dict[str, int]:
    """The argument that puts a changing task where the latest skill learned, unless it is there anyway."""
    if policy.skills is None or (world := int(policy.skills.world)) >= task.worlds - 1:
        return {}
    return {"world": world}


def chosen_skills(path: str, policy: Policy, skill: int | None) -> dict[int, Policy]:
    """By number. Empty for a policy with goals."""
    if skill is not None:
        return {skill: policy.skill(skill)}
    if policy.skills is not None and not len(policy.skills):
        raise BadInput(f"{path} has not finished its first skill.")
    return dict(enumerate(policy.each_skill()))
