"""Reads the preset files, and adds their values to a run's layers. docs/architecture.md describes their form."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from rl_modules.presets.scales import Scales, Unmeasured
from rl_modules.settings.files import read_mapping
from rl_modules.settings.layers import UNMEASURED, Layers

FOLDER = Path(__file__).parent
_FOR_EVERY_METHOD = ("benchmarks", "robots")
_FORMULA = re.compile(r"(\w+)\((.*)\)")


class PresetFiles:
    """The files that give a method's values in one run: those that its own builds on, and then its own.

    `words` describe the run: its preset, `data` if it reads any, `env=NAME`, `demos`, `init_policy` and `robot`
    with those flags, and the labels of the task's suite.
    """

    def __init__(self, name: str, words: Collection[str]) -> None:
        self._words = words
        names = dict.fromkeys([*(self._with_bases(name) if name else ()), *_FOR_EVERY_METHOD])
        self._files = [_contents(each) for each in names]

    def has_variant(self, name: str) -> bool:
        return any(name in when.split() and self._holds(when) for when, _ in self._entries("variant"))

    def rules_out_measuring(self) -> bool:
        return any(self._holds(when) for file in self._files for when in file.get("never_measured", ()))

    def add(self, layer: str, layers: Layers, scales: Scales) -> None:
        """Adds every entry of this layer whose conditions hold."""
        for when, values in self._entries(layer):
            if self._holds(when) and (is_met := _is_met(when, scales)) is not False:
                layers.add(
                    layer, {name: _value(each, scales) if is_met else UNMEASURED for name, each in values.items()}
                )

    def section(self, name: str) -> dict[str, Any]:
        """The merged entries of a section that is no layer."""
        return {
            key: value for when, values in self._entries(name) if self._holds(when) for key, value in values.items()
        }

    def _with_bases(self, name: str) -> Iterator[str]:
        for base, when in _contents(name).get("builds_on", {}).items():
            if self._holds(when):
                yield from self._with_bases(base)
        yield name

    def _entries(self, section: str) -> list[tuple[str, Mapping[str, Any]]]:
        return [entry for file in self._files for entry in file.get(section, {}).items()]

    def _holds(self, when: str) -> bool:
        """By its words alone, each of which may list alternatives."""

        def is_there(word: str) -> bool:
            kind, equals, choices = word.rpartition("=")
            return any(kind + equals + choice in (*self._words, "always") for choice in choices.split("|"))

        return all(is_there(word.lstrip("!")) != word.startswith("!") for word in when.split() if "(" not in word)


@cache
def _contents(name: str) -> dict[str, Any]:
    return read_mapping(FOLDER / f"{name}.yaml")


def _is_met(when: str, scales: Scales) -> bool | None:
    """Whether its formulas are all true. None if only building the task would tell."""
    answers = [(_value(word.lstrip("!"), scales), word.startswith("!")) for word in when.split() if "(" in word]
    if any(answer != UNMEASURED and answer == is_negated for answer, is_negated in answers):
        return False
    return None if any(answer == UNMEASURED for answer, _ in answers) else True


def _value(written: Any, scales: Scales) -> Any:
    if not (isinstance(written, str) and (formula := _FORMULA.fullmatch(written))):
        return written
    try:
        words = re.findall(r"[\w.-]+", formula[2])
        arguments = [scales.named(word) if word[0].isalpha() else json.loads(word) for word in words]
        return getattr(scales, formula[1])(*arguments)
    except Unmeasured:
        return UNMEASURED
