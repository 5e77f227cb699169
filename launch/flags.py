"""Command-line parsing that all commands share."""

import argparse
import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import Field
from typing import Any, NoReturn

from launch.entry import HelpShown
from mpi_utils.errors import BadInput, unknown_name

_TRUE, _FALSE = ("true", "yes", "t", "y", "1"), ("false", "no", "f", "n", "0")


class Parser(argparse.ArgumentParser):
    """Treats hyphens and underscores alike, and reports a mistake as one BadInput."""

    def __init__(self, prog: str, description: str | None = None) -> None:
        super().__init__(f"python -m launch.{prog}", description=description, allow_abbrev=False)

    def parse(self, arguments: Sequence[str]) -> argparse.Namespace:
        arguments = [_hyphenated(argument) for argument in arguments]
        self.require_known([argument.partition("=")[0] for argument in arguments if argument.startswith("--")])
        return self.parse_args(arguments)

    def require_known(self, flags: Iterable[str], kind: str = "flag") -> None:
        known = self._option_string_actions
        for name in flags:
            if name not in known:
                dashes = "" if kind == "flag" else "--"
                raise unknown_name(kind, name.removeprefix(dashes), [valid.removeprefix(dashes) for valid in known])

    def add_switch(self, name: str, help: str, **options: Any) -> None:
        """A boolean that may stand alone or take a value."""
        self.add_argument(name, type=boolean, nargs="?", const=True, metavar="BOOL", help=help, **options)

    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message.removeprefix('argument ')}.")

    def print_help(self, file: Any = None) -> NoReturn:
        raise HelpShown(self.format_help())


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def boolean(text: str) -> bool:
    if text.lower() not in _TRUE + _FALSE:
        raise argparse.ArgumentTypeError(f"expected true or false, not '{text}'")
    return text.lower() in _TRUE


def number(kind: type, low: float = -math.inf, high: float = math.inf) -> Callable[[str], Any]:
    """Parses a finite number within bounds. Whole numbers may be written as 1e6."""
    wanted = "a whole number" if kind is int else "a number"
    if low > -math.inf:
        wanted += f" from {low:g} to {high:.10g}" if high < math.inf else f" of at least {low:g}"

    def parse(text: str) -> Any:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and low <= value <= high and (kind is float or value.is_integer())):
            raise argparse.ArgumentTypeError(f"expected {wanted}, not '{text}'")
        return kind(value)

    return parse


def choice(kind: str, choices: Sequence[str]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise argparse.ArgumentTypeError(str(unknown_name(kind, text, choices)).removesuffix("."))
        return text

    return parse


def json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except json.JSONDecodeError:
        value = None
    if not isinstance(value, dict):
        raise argparse.ArgumentTypeError(
            f"""expected a JSON object such as '{{"reward_type": "dense"}}', not '{text}'"""
        )
    return value


def field_options(field: Field[Any]) -> dict[str, Any]:
    """The arguments of `add_argument` for a field made by `setting`."""
    described = field.metadata["description"]
    if described.choices:
        return {"type": choice("value", described.choices), "metavar": "|".join(described.choices)}
    if field.type is bool:
        return {"type": boolean, "nargs": "?", "const": True, "metavar": "BOOL"}
    if field.type in (int, int | None):
        return {"type": number(int, described.low, described.high), "metavar": "N"}
    if field.type in (float, float | None):
        return {"type": number(float, described.low, described.high), "metavar": "X"}
    if field.type == dict[str, Any] | None:
        return {"type": json_object, "metavar": "JSON"}
    if field.type == tuple[str, ...]:
        return {"nargs": "+", "action": "extend", "metavar": "TEXT"}
    return {"metavar": "TEXT"}


def _hyphenated(argument: str) -> str:
    name, equals, value = argument.partition("=")
    return name.replace("_", "-") + equals + value if argument.startswith("--") else argument
