"""The ways in which a command ends early for a known reason."""

import difflib
from collections.abc import Iterable
from importlib.util import find_spec


class Ending(Exception):
    """Ends a command with one message, no traceback and its own exit status."""

    status = 1
    label = "error"


class Failure(Ending):
    """The run cannot go on, though the command was sound: a full disk, a diverged network."""


class BadInput(Ending, ValueError):
    """Something that the user can mend."""

    status = 2


class Paused(Ending):
    """The work is saved, and the same command continues it."""

    status = 75  # EX_TEMPFAIL
    label = "paused"


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> BadInput:
    """The error for a misspelt name, with the nearest valid one."""
    by_lower_case = {choice.lower(): choice for choice in valid}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0)
    return BadInput(f"unknown {kind} '{name}'. The nearest valid one is '{by_lower_case[nearest[0]]}'.")


def one_line(error: BaseException) -> str:
    """Another library's error, short enough to quote inside a message of ours."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuses a job whose optional packages are not installed."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise BadInput(f"{purpose} needs the package {missing[0]}. Install it with: pip install 'mpi-gcrl[{extra}]'")
