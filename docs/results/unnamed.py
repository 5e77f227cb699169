"""DDPG with the settings that a task would get if its name were unknown: --method docs/results/unnamed.py:METHOD."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from rl_modules.methods import ddpg


def _nameless(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda preset, task, *rest: function(preset, "", *rest)


METHOD = replace(
    ddpg.METHOD, name="", **{key: _nameless(getattr(ddpg.METHOD, key)) for key in ("preset", "inherited", "for_task")}
)
