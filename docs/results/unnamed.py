"""DDPG with the settings that a task would get if its name were unknown: --method docs/results/unnamed.py:METHOD."""

from collections.abc import Collection
from dataclasses import replace

from rl_modules.methods.ddpg import METHODS
from rl_modules.presets.reading import PresetFiles
from rl_modules.run import resolve

METHOD = replace(METHODS["ddpg"], name="", preset_file="unnamed")


def _files(name: str, words: Collection[str]) -> PresetFiles:
    if name != METHOD.preset_file:
        return PresetFiles(name, words)
    return PresetFiles("ddpg", [word for word in words if not word.startswith(("env=", "in-hand"))])


resolve.PresetFiles = _files
