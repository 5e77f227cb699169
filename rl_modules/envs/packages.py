"""Finds the installed packages that a task's code comes from."""

import sys
from collections.abc import Iterator
from importlib import metadata

import gymnasium

_ALWAYS_RECORDED = {"gymnasium", "gymnasium_robotics", "rl_modules"}
_DEPTH = 2  # an adapter may keep the real environment in an attribute, or in one of that


def packages_of(env: gymnasium.Env) -> list[str]:
    """Those that define its classes, its wrappers and any environment inside it, by the names that pip uses.

    A task that takes only its model files from a package names that in the attribute `model_package`.
    """
    classes = {kind for part in _environments(env, _DEPTH, set()) for kind in type(part).__mro__}
    modules = {getattr(kind, "model_package", kind.__module__).partition(".")[0] for kind in classes}
    modules -= _ALWAYS_RECORDED | sys.stdlib_module_names
    if not modules:  # listing what is installed takes a while
        return []
    installed = metadata.packages_distributions()
    return sorted({name.lower().replace("_", "-") for module in modules for name in installed.get(module, ())})


def _environments(value: object, depth: int, seen: set[int]) -> Iterator[object]:
    if isinstance(value, gymnasium.Env | gymnasium.vector.VectorEnv):
        if id(value) in seen:
            return
        seen.add(id(value))
        yield value
        depth = _DEPTH
    for inner in getattr(value, "__dict__", {}).values() if depth else ():
        yield from _environments(inner, depth - 1, seen)
