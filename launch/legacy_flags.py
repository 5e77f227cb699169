"""Flags of hindsight-experience-replay and GoFAR that go by another name here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from launch.flags import boolean, flag, number
from mpi_utils.errors import BadInput


@dataclass(frozen=True)
class Alias:
    setting: str
    help: str
    options: dict[str, Any]
    translate: Callable[[Any], Any] = lambda value: value
    note: str = ""


_SWITCH = {"type": boolean, "nargs": "?", "const": True, "metavar": "BOOL"}

ALIASES = {
    "env_name": Alias("env", "the same as --env", {"metavar": "TEXT"}),
    "cuda": Alias("device", "the same as --device cuda, or cpu if false", _SWITCH, lambda on: "cuda" if on else "cpu"),
    "replay_k": Alias(
        "relabel_percent",
        "relabelled rows per original one: the same as --relabel-percent k/(k+1)",
        {"type": number(float, 0), "metavar": "K"},
        lambda k: k / (k + 1),
    ),
    "num_rollouts_per_mpi": Alias(
        "episodes_per_cycle",
        "the same as --episodes-per-cycle",
        {"type": number(int, 1), "metavar": "N"},
        note="--num-rollouts-per-mpi is a total over all ranks here, so that -np never changes the experiment",
    ),
}


def translate(given: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The given flags under their own names, and notes for the user."""
    settings = {name: value for name, value in given.items() if name not in ALIASES}
    notes = []
    for name, alias in ALIASES.items():
        if name not in given:
            continue
        value = alias.translate(given[name])
        if settings.setdefault(alias.setting, value) != value:
            raise BadInput(f"{flag(name)} contradicts {flag(alias.setting)}. Give one of them.")
        if alias.note:
            notes.append(alias.note)
    return settings, notes
