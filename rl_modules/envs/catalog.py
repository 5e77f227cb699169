"""From the name a user types to a Gymnasium environment."""

import contextlib
import importlib
import io
from typing import Any

import gymnasium
from gymnasium.envs.registration import parse_env_id

from her_modules.symmetry import Symmetry
from mpi_utils.errors import BadInput, one_line, unknown_name
from rl_modules.envs.fetch_symmetry import SYMMETRIES
from rl_modules.envs.noisy import NoisyActions

with contextlib.redirect_stderr(io.StringIO()):  # it prints a notice about Adroit on every rank
    import gymnasium_robotics  # noqa: F401

    from rl_modules.envs.joint_cache import cache_joint_lookups

# The one environment argument that is ours. As an argument it is recorded wherever the task is.
NOISE = "executed_action_noise"

SHORT_NAMES = {
    "FetchReach": "FetchReach-v4",
    "FetchPush": "FetchPush-v4",
    "FetchPick": "FetchPickAndPlace-v4",
    "FetchSlide": "FetchSlide-v4",
    "HandReach": "HandReach-v3",
}


def resolve(name: str) -> str:
    """The id for a short name, a Gymnasium id or `module:Id`. The module stays part of the id."""
    module, _, env_id = SHORT_NAMES.get(name, name).rpartition(":")
    if module:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise BadInput(f"cannot import '{module}' for the task '{name}' ({one_line(error)}).") from error
    newest = {spec.name: spec.id for spec in sorted(gymnasium.registry.values(), key=lambda spec: spec.version or 0)}
    with contextlib.suppress(gymnasium.error.Error):
        _, family, version = parse_env_id(env_id)
        if family.startswith(("Fetch", "Hand")) and version is not None and newest.get(family, env_id) != env_id:
            raise BadInput(f"'{env_id}' is retired or does not exist. Use '{newest[family]}'; its scores may differ.")
    if env_id not in gymnasium.registry:
        raise unknown_name("task", name, [*SHORT_NAMES, *newest.values()])
    return f"{module}:{env_id}" if module else env_id


def recorded_task(
    file: str, record: dict[str, Any], env: str | None, kwargs: dict[str, Any] | None
) -> tuple[str, dict[str, Any]]:
    """The task and arguments that the user gave, or else those that a file records."""
    recorded = record.get("env") or ""
    if env is None and not recorded:
        raise BadInput(f"{file} does not say which task it is for. Name it with --env.")
    if env is None and ":" in recorded:  # importing a module runs code, which only the user may ask for
        raise BadInput(f"{file} is for '{recorded}', which imports a module. If you trust it, pass that as --env.")
    env_id = resolve(env or recorded)
    if kwargs is None:
        kwargs = record.get("env_kwargs", {}) if env_id == recorded else {}
    return env_id, kwargs


def with_noise(kwargs: dict[str, Any] | None, noise: float | None) -> dict[str, Any]:
    """Environment arguments with this action noise. None keeps theirs."""
    others = {name: value for name, value in (kwargs or {}).items() if noise is None or name != NOISE}
    return others | ({NOISE: noise} if noise else {})


def short_name(env_id: str) -> str:
    return next((short for short, full in SHORT_NAMES.items() if full == env_id), env_id)


def symmetry(name: str) -> Symmetry:
    """What the task declares; empty for most."""
    return SYMMETRIES.get(SHORT_NAMES.get(name, name), Symmetry())


def make(env_id: str, kwargs: dict[str, Any]) -> gymnasium.Env:
    kwargs = dict(kwargs)
    noise = kwargs.pop(NOISE, 0)
    if not isinstance(noise, int | float) or not noise >= 0:
        raise BadInput(f"{NOISE} must be a number of at least 0, not {noise!r}.")
    try:
        env = gymnasium.make(env_id, **{"disable_env_checker": True, **kwargs})
    except (TypeError, gymnasium.error.Error) as error:
        raise BadInput(f"cannot build '{env_id}' with arguments {kwargs} ({one_line(error)}).") from error
    cache_joint_lookups(env)
    return NoisyActions(env, noise) if noise else env
