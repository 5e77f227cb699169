"""The trust rule for `module:name`: importing a module runs its code, so only the user may ask for it, never a file."""

import importlib
from functools import partial
from types import ModuleType
from typing import Any

from mpi_utils.errors import BadInput, one_line


def import_named(reference: str, kind: str) -> tuple[ModuleType, str]:
    """The imported module of `module:name`, and the name. `kind` says what is named, for messages."""
    module, _, name = reference.rpartition(":")
    if not module or module.startswith(".") or "/" in module or module.endswith(".py"):
        raise BadInput(
            f"'{reference}' is not a {kind} of the form module:name. For a file mine.py in the working directory, "
            f"write mine:{name}."
        )
    try:
        return importlib.import_module(module), name
    except ImportError as error:
        raise BadInput(f"cannot import '{module}' for the {kind} '{reference}' ({one_line(error)}).") from error


def refuse_import(file: str, recorded: str, flag: str = "--env") -> None:
    """Refuses the name that a file records, if using it would import a module."""
    if ":" in recorded:
        raise BadInput(f"{file} is for '{recorded}', which imports a module. If you trust it, pass that as {flag}.")


def reference_to(function: Any) -> str:
    """`module:name` for a function or a class, by which a run can record it."""
    while isinstance(function, partial):
        function = function.func
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}:{named.__name__}"
