"""How a field of a settings dataclass describes itself to the command line."""

import math
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Description:
    help: str
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()


def setting(default: T, help: str, low: float = -math.inf, high: float = math.inf, choices: tuple[str, ...] = ()) -> T:
    """A dataclass field that becomes a flag of the same name. Both bounds are allowed values."""
    described: Any = field(default=default, metadata={"description": Description(help, low, high, choices)})
    return described
