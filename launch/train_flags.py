"""From the flags of `train` to resolved settings: an explicit flag, else the preset, else the default."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from launch import legacy_flags
from launch.flags import Parser, field_options, flag
from launch.recipes import RECIPES
from launch.settings import Experiment, Layout, Relabelling, Settings
from mpi_utils.errors import BadInput, unknown_name
from rl_modules.envs import catalog


def resolve(arguments: Sequence[str]) -> Settings:
    given, notes = legacy_flags.translate(vars(_parser().parse(arguments)))
    method = given.get("method", Experiment.method)
    if method not in RECIPES:
        raise unknown_name("method", method, RECIPES)
    recipe = RECIPES[method]
    given["env"] = catalog.short_name(catalog.resolve(given.get("env", Experiment.env)))

    groups = [Experiment, Layout, *recipe.groups]
    honoured = {field.name for group in groups for field in fields(group)}
    for name in given:
        if name not in honoured:
            raise BadInput(f"{flag(name)} has no meaning for --method {method}.")
    values = recipe.preset(given.get("preset", Experiment.preset), given["env"]) | given
    settings = Settings([_build(group, values) for group in groups], notes)
    _refuse_idle_flags(settings, given)
    return settings


def _build(group: Any, values: dict[str, Any]) -> Any:
    return group(**{field.name: values[field.name] for field in fields(group) if field.name in values})


def _refuse_idle_flags(settings: Settings, given: dict[str, Any]) -> None:
    """A flag that another setting would make pointless is refused, never ignored."""
    if given.get("relabel_percent") and settings[Relabelling].replay_strategy == "none":
        raise BadInput("--replay-strategy none relabels nothing, so it cannot honour a share of relabelled rows.")
    if given.get("symmetry") and not catalog.reflections(settings[Experiment].env):
        raise BadInput(f"--symmetry cannot be honoured: {settings[Experiment].env} declares no reflections.")
    if "run_dir" in given and "save_dir" in given:
        raise BadInput("--run-dir names the whole path, so it cannot be combined with --save-dir.")


def _parser() -> Parser:
    parser = Parser(
        "train",
        f"Train a goal-conditioned policy. Methods: {', '.join(RECIPES)}. "
        "Defaults depend on the method, the preset and the task; a run's config.json lists those it used.",
    )
    parser.usage = "%(prog)s [flags]"
    added = set()
    for group in dict.fromkeys(
        [Experiment, Layout, *(group for recipe in RECIPES.values() for group in recipe.groups)]
    ):
        section = parser.add_argument_group(group.__name__.removesuffix("Settings"))
        for field in fields(group):
            if field.name not in added:
                added.add(field.name)
                text = field.metadata["description"].help
                section.add_argument(flag(field.name), default=argparse.SUPPRESS, help=text, **field_options(field))
    section = parser.add_argument_group("Names from other trainers")
    for name, alias in legacy_flags.ALIASES.items():
        section.add_argument(flag(name), default=argparse.SUPPRESS, help=alias.help, **alias.options)
    return parser
