"""Tasks that a user's function builds. Such a task's id is `module:function`."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from types import MappingProxyType
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import TimeLimit

from mpi_utils.errors import BadInput
from rl_modules.envs import open_copies, window
from rl_modules.envs.batched import Batched
from rl_modules.settings.user_modules import module_name, reference_to

EnvFunction = Callable[..., gymnasium.Env | VectorEnv]

_ADDED_BY_US = ("max_episode_steps", "render_mode")  # for a function that does not take them

_given: ContextVar[Mapping[str, EnvFunction]] = ContextVar("given", default=MappingProxyType({}))
_scope: ContextVar[object] = ContextVar("scope", default=None)


@contextmanager
def hosting(env: str | EnvFunction | None) -> Iterator[str | None]:
    """Yields the name under which the task can be built within the block, and closes all copies of it afterwards."""
    if isinstance(env, gymnasium.Env) or not (env is None or isinstance(env, str) or callable(env)):
        raise BadInput(
            f"env must be a task's name or a function that builds the environment, not a {type(env).__name__}. "
            "Training needs several copies, so pass, say, env=lambda: MyWrapper(gymnasium.make(...))."
        )
    name = reference_to(env) if callable(env) else env
    with ExitStack() as on_exit:
        if callable(env):
            on_exit.callback(_given.reset, _given.set({**_given.get(), str(name): env}))
        on_exit.callback(_scope.reset, _scope.set(object()))
        on_exit.enter_context(open_copies.closing_copies())
        yield name


def function_named(name: str) -> EnvFunction | None:
    """The function behind an id, if it stands for one. Any module in the id must have been imported."""
    if name in _given.get():
        return _given.get()[name]
    module, _, attribute = name.rpartition(":")
    found = getattr(sys.modules.get(module_name(module)), attribute, None)
    return found if callable(found) and attribute not in gymnasium.registry else None


def leaves_open(name: str, argument: str) -> bool:
    """Whether the task takes this argument, as far as a function's signature tells, and has not been given it."""
    if not (function := function_named(name)) or argument in _ADDED_BY_US:
        return True
    if isinstance(function, partial) and argument in function.keywords:
        return False
    parameters = inspect.signature(function).parameters
    return argument in parameters or any(each.kind == each.VAR_KEYWORD for each in parameters.values())


def build(function: EnvFunction, name: str, kwargs: dict[str, Any]) -> gymnasium.Env:
    """Calls the function. As with gymnasium.make, `max_episode_steps` adds a time limit."""
    signature, own = inspect.signature(function), dict(kwargs)
    ours = {key: own.pop(key, None) for key in _ADDED_BY_US if key not in signature.parameters}
    if window.opens_by_default(function):
        own.setdefault("render_mode", ours.get("render_mode"))
    try:
        signature.bind(**own)
    except TypeError as error:
        raise BadInput(f"cannot call '{name}' with the arguments {own}: {error}.") from error
    env = function(**own)
    env = Batched(env, name) if isinstance(env, VectorEnv) else env
    if not isinstance(env, gymnasium.Env):
        raise BadInput(f"'{name}' must return a Gymnasium environment, and it returned a {type(env).__name__}.")
    open_copies.opened(env)
    if "render_mode" not in kwargs:
        window.keep_shut(env)
    elif ours.get("render_mode"):
        env.unwrapped.render_mode = ours["render_mode"]
    if limit := ours.get("max_episode_steps"):
        if (own_limit := time_limit(env)) and own_limit < limit:
            raise BadInput(f"'{name}' ends its episodes after {own_limit} steps, so they cannot last {limit}.")
        env = TimeLimit(env, limit)
    return env


def time_limit(env: gymnasium.Env) -> int | None:
    """The steps after which the environment cuts an episode off, whether or not it came from gymnasium.make."""
    limits, layer = [env.spec.max_episode_steps if env.spec else None], env
    while isinstance(layer, gymnasium.Wrapper):
        limits.append(layer._max_episode_steps if isinstance(layer, TimeLimit) else None)
        layer = layer.env
    return min(filter(None, limits), default=None)


def scope() -> object:
    """The same object for as long as the environments that are built now stay open. None outside `hosting`."""
    return _scope.get()
