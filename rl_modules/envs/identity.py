"""Tells tasks apart where their names cannot, as with two lambdas or a task whose code was edited."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import gymnasium

from rl_modules.envs.batched import Batched
from rl_modules.envs.code_digest import digest
from rl_modules.envs.functions import function_named

if TYPE_CHECKING:
    from rl_modules.envs.task import Task

_known: "WeakKeyDictionary[Task, str]" = WeakKeyDictionary()


def task_identity(task: "Task") -> str:
    """A short digest of what builds the task: its id or function, its arguments, its encoder and the user's own code.

    It neither resets nor steps the task. It changes with any edit of that code, even one that changes no episode, and
    it misses a change in an installed package or in a file that the task finds by itself.
    """
    if task not in _known:
        layers: list[object] = [task.envs(1)[0]]
        while isinstance(layers[-1], gymnasium.Wrapper):
            layers.append(layers[-1].env)
        if isinstance(layers[-1], Batched):
            layers.append(layers[-1].simulator.unwrapped)
        source: object = function_named(task.id)
        if source is None:
            spec = gymnasium.registry[task.id.rpartition(":")[2]]
            source = [spec.id, spec.kwargs, spec.max_episode_steps, callable(spec.entry_point) and spec.entry_point]
        # Which of our wrappers and Gymnasium's are added may change with a release.
        classes = [
            type(layer)
            for layer in layers
            if type(layer).__module__.partition(".")[0] not in ("gymnasium", "rl_modules")
        ]
        arguments = {name: value for name, value in task.kwargs.items() if name != "render_mode"}
        _known[task] = digest([source, classes, arguments, task.encoder and task.encoder.checksum()])
    return _known[task]
