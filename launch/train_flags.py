"""From the flags of `train` to resolved settings: an explicit flag, else the preset, else the default."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

from launch import legacy_flags
from launch.config_file import Config, read_config_file
from launch.flag_checks import refuse_idle_flags
from launch.flags import Parser, field_options, flag
from launch.recipes import RECIPES
from launch.recipes.base import Recipe
from launch.run_directory import pinned_preset
from launch.saved_policy import starting_preset
from launch.settings import (
    Averaging,
    Budget,
    Collection,
    Data,
    DataLimit,
    Experiment,
    FineTuning,
    Layout,
    Pixels,
    Relabelling,
    Settings,
)
from mpi_utils.errors import BadInput, unknown_name
from rl_modules.envs import catalog
from rl_modules.networks.entity_network import EntitySettings
from rl_modules.networks.inputs import InputSettings
from rl_modules.networks.mlp import NetworkSettings

_DATA_FLAGS = {"dataset", "expert_percent", "random_percent"}
# A flag that sets one of these overrules all that a config file says of them.
_RIVALS = (
    tuple(_DATA_FLAGS),
    ("run_dir", "save_dir"),
    ("n_batches", "update_per_step"),
    ("n_cycles", "steps_per_skill"),
)
_SHARED_GROUPS = (Experiment, Layout, Budget, Relabelling, NetworkSettings, InputSettings, Averaging)


def resolve(arguments: Sequence[str], preset: dict[str, Any] | None = None) -> Settings:
    """`preset` holds values to use in place of the recipe's own."""
    typed, given, recorded, notes = _read(arguments)
    chosen = recorded | given
    method = chosen.get("method", Experiment.method)
    if method not in RECIPES:
        raise unknown_name("method", method, RECIPES)
    recipe = RECIPES[method]
    given["env"] = catalog.short_name(catalog.resolve(chosen.get("env", Experiment.env)))
    reads_data = bool(_DATA_FLAGS & chosen.keys()) or not recipe.explores
    online = given.setdefault("online", chosen.get("online", not reads_data))
    offline = reads_data or not online
    if offline and not recipe.takes_data:
        raise BadInput(f"--method {method} learns from its own episodes alone, so it takes no data and must be online.")

    groups = _groups(recipe, online, offline)
    honoured = {field.name for group in groups for field in fields(group)}
    for alias in typed.keys() & legacy_flags.ALIASES.keys():
        if legacy_flags.ALIASES[alias].method not in (None, method):
            raise BadInput(f"{flag(alias)} has no meaning for --method {method}.")
    for name in given:
        if name not in honoured:
            spelt = next((alias for alias in typed if legacy_flags.stands_for(alias) == name), name)
            mode = "online" if not offline else "offline then online" if online else "offline"
            raise BadInput(f"{flag(spelt)} has no meaning for {mode} --method {method}.")
    if preset is None:
        preset = _preset(recipe, chosen | given, offline)
    values = preset | recorded | _implied(given)
    if typed.get("relabel") and not values.get("relabel_percent", Relabelling.relabel_percent):
        if "relabel_percent" in given:
            raise BadInput("--relabel true contradicts a relabelled share of 0. Give one of them.")
        given["relabel_percent"] = values["relabel_percent"] = 0.5
    if recipe.implied:
        values |= recipe.implied(values, given)
    values["dataset"] = tuple(values.get("dataset", ()))
    settings = Settings([_build(group, values) for group in groups], notes, recorded | given, preset)
    refuse_idle_flags(settings, given)
    if recipe.check:
        recipe.check(settings, given)
    return settings


def resolve_run(arguments: Sequence[str], once: Callable[[Callable[[], Any]], Any] = lambda work: work()) -> Settings:
    """The same, with the preset that the run began with, or one that fits the policy it starts from.

    `once` runs the work that reads those files, and gives its result to every rank.
    """
    settings = resolve(arguments)
    return resolve(arguments, once(lambda: pinned_preset(settings) or settings.preset | starting_preset(settings)))


def _read(arguments: Sequence[str]) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any], list[str]]:
    """The flags as typed, the same under their own names, the settings of the run in --config, and notes."""
    parser = _parser()
    typed = vars(parser.parse(arguments))
    file = typed.pop("config", None)
    config = Config({}, {}) if file is None else read_config_file(file, parser)
    (given, notes), (written, file_notes) = legacy_flags.translate(typed), legacy_flags.translate(config.typed)
    if "env" not in given:
        catalog.refuse_import(file, (config.recorded | written).get("env", ""))
    overruled = {name for rivals in _RIVALS if not given.keys().isdisjoint(rivals) for name in rivals}
    written = {name: value for name, value in written.items() if name not in overruled}
    return config.typed | typed, written | given, config.recorded, list(dict.fromkeys(file_notes + notes))


def _preset(recipe: Recipe, chosen: dict[str, Any], offline: bool) -> dict[str, Any]:
    name = chosen.get("preset", Experiment.preset)
    preset = {"achieved_input": True} | recipe.preset(name, chosen["env"], offline)
    horizon = catalog.horizon(chosen["env"], catalog.with_repeat(chosen.get("env_kwargs"), chosen.get("action_repeat")))
    return preset | recipe.for_horizon(name, horizon) if recipe.for_horizon and horizon and not offline else preset


def _groups(recipe: Recipe, online: bool, offline: bool) -> list[type]:
    groups = [*_SHARED_GROUPS, *recipe.groups, *((EntitySettings, Pixels) if recipe.takes_entities else ())]
    if online:
        groups.append(Collection)
    if offline:
        groups += [Data, FineTuning if online else DataLimit]
    return groups


def _implied(given: dict[str, Any]) -> dict[str, Any]:
    """The given flags, with what follows from them."""
    implied: dict[str, Any] = {}
    for one, other in (("expert_percent", "random_percent"), ("random_percent", "expert_percent")):
        if one in given:
            implied[other] = round(1 - given[one], 12)
    if "n_batches" in given:
        implied["update_per_step"] = None
    if given.get("relabel_at") == "store":
        implied["imitation"] = 0.0
    return implied | given


def _build(group: Any, values: dict[str, Any]) -> Any:
    return group(**{field.name: values[field.name] for field in fields(group) if field.name in values})


def _parser() -> Parser:
    parser = Parser(
        "train",
        f"Train a goal-conditioned policy. Methods: {', '.join(RECIPES)}. "
        "Defaults depend on the method, the preset and the task; a run's config.json lists those it used.",
    )
    parser.usage = "%(prog)s [flags]"
    parser.add_argument(
        "--config",
        default=argparse.SUPPRESS,
        metavar="FILE",
        help="flags in YAML, or a run's config.json; flags beat it",
    )
    added = set()
    for group in dict.fromkeys(group for recipe in RECIPES.values() for group in _groups(recipe, True, True)):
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
