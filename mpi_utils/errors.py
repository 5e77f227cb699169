"""The error for input that the user can mend."""

import difflib
from collections.abc import Iterable


class BadInput(ValueError):
    """Ends a command with one message, no traceback and exit status 2."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> BadInput:
    """The error for a misspelt name, with the nearest valid one."""
    by_lower_case = {choice.lower(): choice for choice in valid}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0)
    return BadInput(f"unknown {kind} '{name}'. The nearest valid one is '{by_lower_case[nearest[0]]}'.")


def one_line(error: BaseException) -> str:
    """Another library's error, short enough to quote inside a message of ours."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__
