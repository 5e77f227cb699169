"""What a recipe is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from launch.recipes.workshop import Workshop
from launch.settings import Settings
from rl_modules.plan import Plan

Preset = dict[str, Any]
# Refuses given flags that the other settings make pointless.
Check = Callable[[Settings, dict[str, Any]], None]


@dataclass(frozen=True)
class Recipe:
    groups: Sequence[type]  # the settings it reads beyond the shared ones; any other flag is refused
    preset: Callable[[str, str, bool], Preset]  # (preset, task, has data) -> departures from the groups' defaults
    build: Callable[[Workshop], Plan]
    explores: bool = False  # whether it can start with no data
    for_horizon: Callable[[str, int], Preset] | None = None  # (preset, actions per episode) -> further ones, online
    check: Check | None = None
    takes_data: bool = True
    takes_entities: bool = False  # whether it builds its networks with `Workshop.networks`
    implied: Callable[[Preset, Preset], Preset] | None = None  # (all values, the given ones) -> what follows from them
