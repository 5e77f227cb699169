"""The plain Python values that a learner or its hooks keep as attributes, such as the counter of a schedule.

A recorded update would freeze them and a checkpoint of tensors would miss them, so both look here for changes.
"""

import copy
import json
from typing import Any

import numpy as np
from torch import nn

# Values by their attribute's dotted path.
PythonState = dict[str, Any]
_OF_TORCH = frozenset(vars(nn.Module()))


def python_state(owner: object) -> PythonState:
    """Copies of the numbers and strings, and the lists and dicts of those, in an object and in any modules below it."""
    holders = owner.named_modules() if isinstance(owner, nn.Module) else [("", owner)]
    return {
        f"{path}.{name}": json.loads(json.dumps(value, default=np.generic.item))
        for path, holder in holders
        for name, value in vars(holder).items()
        if name not in _OF_TORCH and _is_plain(value)
    }


def changes(owner: object, before: PythonState) -> PythonState:
    """The values that are new or different."""
    return {path: value for path, value in python_state(owner).items() if repr(value) != repr(before.get(path))}


def restore(owner: object, state: PythonState) -> None:
    for path, value in state.items():
        setattr(*_place(owner, path), copy.deepcopy(value))


def undo(owner: object, before: PythonState) -> None:
    """Takes back all changes since `before`."""
    for path in changes(owner, before):
        if path in before:
            restore(owner, {path: before[path]})
        else:
            delattr(*_place(owner, path))


def _place(owner: object, path: str) -> tuple[object, str]:
    holder, _, name = path.rpartition(".")
    return owner.get_submodule(holder) if isinstance(owner, nn.Module) else owner, name


def _is_plain(value: Any) -> bool:
    if type(value) is list:
        return all(map(_is_plain, value))
    if type(value) is dict:
        return all(isinstance(key, str) and _is_plain(item) for key, item in value.items())
    return isinstance(value, int | float | str | np.integer | np.floating | np.bool_ | None)
