"""What a recipe is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from launch.recipes.workshop import Workshop
from rl_modules.plan import Plan

Preset = dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    groups: Sequence[type]  # the settings it reads beyond the shared ones; any other flag is refused
    preset: Callable[[str, str, bool], Preset]  # (preset, task, has data) -> departures from the groups' defaults
    build: Callable[[Workshop], Plan]
    explores: bool = False  # whether it can start with no data
