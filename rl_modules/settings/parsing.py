"""Reads single values from text, for flags, config files and keywords alike."""

import argparse
import json
import math
from collections.abc import Callable, Sequence
from typing import Any

from mpi_utils.errors import unknown_name

_TRUE, _FALSE = ("true", "yes", "on", "t", "y", "1"), ("false", "no", "off", "f", "n", "0")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def is_boolean(text: str) -> bool:
    return text.lower() in _TRUE + _FALSE


def boolean(text: str) -> bool:
    if not is_boolean(text):
        raise argparse.ArgumentTypeError(f"expected true or false, not '{text}'")
    return text.lower() in _TRUE


def boolean_or(words: Sequence[str]) -> Callable[[str], bool | str]:
    def parse(text: str) -> bool | str:
        if text.lower() not in (*_TRUE, *_FALSE, *words):
            raise argparse.ArgumentTypeError(f"expected true, false or {' or '.join(words)}, not '{text}'")
        return text.lower() if text.lower() in words else boolean(text)

    return parse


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
