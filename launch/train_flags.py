"""From the flags of `train` to resolved settings: an explicit flag, else the preset, else the default."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from launch import legacy_flags
from launch.flags import Parser, field_options, flag
from launch.recipes import RECIPES
from launch.recipes.base import Recipe
from launch.settings import (
    Averaging,
    Budget,
    Collection,
    Data,
    DataLimit,
    Experiment,
    FineTuning,
    Layout,
    Relabelling,
    Rewarding,
    Settings,
)
from mpi_utils.errors import BadInput, unknown_name
from rl_modules.envs import catalog
from rl_modules.networks.inputs import InputSettings
from rl_modules.networks.mlp import NetworkSettings
from rl_modules.rewards.discriminator import DiscriminatorSettings

_DATA_FLAGS = {"dataset", "expert_percent", "random_percent"}
_SHARED_GROUPS = (Experiment, Layout, Budget, Relabelling, NetworkSettings, InputSettings, Averaging)


def resolve(arguments: Sequence[str], preset: dict[str, Any] | None = None) -> Settings:
    """`preset` holds values to use in place of the recipe's own."""
    typed = vars(_parser().parse(arguments))
    given, notes = legacy_flags.translate(typed)
    method = given.get("method", Experiment.method)
    if method not in RECIPES:
        raise unknown_name("method", method, RECIPES)
    recipe = RECIPES[method]
    given["env"] = catalog.short_name(catalog.resolve(given.get("env", Experiment.env)))
    reads_data = bool(_DATA_FLAGS & given.keys()) or not recipe.explores
    online = given.setdefault("online", not reads_data)
    offline = reads_data or not online

    groups = _groups(recipe, online, offline)
    honoured = {field.name for group in groups for field in fields(group)}
    for name in given:
        if name not in honoured:
            spelt = next((alias for alias in typed if legacy_flags.stands_for(alias) == name), name)
            mode = "online" if not offline else "offline then online" if online else "offline"
            raise BadInput(f"{flag(spelt)} has no meaning for {mode} --method {method}.")
    if preset is None:
        preset = recipe.preset(given.get("preset", Experiment.preset), given["env"], offline)
    values = preset | _implied(given)
    if typed.get("relabel") and not values.get("relabel_percent", Relabelling.relabel_percent):
        if "relabel_percent" in given:
            raise BadInput("--relabel true contradicts a relabelled share of 0. Give one of them.")
        given["relabel_percent"] = values["relabel_percent"] = 0.5
    settings = Settings([_build(group, values) for group in groups], notes, given, preset)
    _refuse_idle_flags(settings, given)
    return settings


def _groups(recipe: Recipe, online: bool, offline: bool) -> list[type]:
    groups = [*_SHARED_GROUPS, *recipe.groups]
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
    return implied | given | ({"dataset": tuple(given["dataset"])} if "dataset" in given else {})


def _build(group: Any, values: dict[str, Any]) -> Any:
    return group(**{field.name: values[field.name] for field in fields(group) if field.name in values})


def _refuse_idle_flags(settings: Settings, given: dict[str, Any]) -> None:
    """A flag that another setting would make pointless is refused, never ignored."""
    if given.get("relabel_percent") and settings[Relabelling].replay_strategy == "none":
        raise BadInput("--replay-strategy none relabels nothing, so it cannot honour a share of relabelled rows.")
    if given.get("symmetry") and not catalog.symmetry(settings[Experiment].env):
        raise BadInput(f"--symmetry cannot be honoured: {settings[Experiment].env} declares none.")
    if "stop_at_success" in given and not settings[Budget].eval:
        raise BadInput("--stop-at-success needs evaluations, which --eval false turns off.")
    if "dataset" in given:
        _refuse_any(given, ("expert_percent", "random_percent", "data_dir", "data_episodes"), "with --dataset")
    elif Data in settings and not 0 < settings[Data].expert_percent + settings[Data].random_percent <= 1 + 1e-9:
        raise BadInput("--expert-percent and --random-percent must add up to more than 0 and at most 1.")
    if Rewarding in settings:
        reward_type = settings[Rewarding].reward_type
        if reward_type not in ("binary", "positive"):
            _refuse_any(given, ("threshold",), f"with --reward-type {reward_type}")
        if reward_type != "disc":
            _refuse_any(given, [field.name for field in fields(DiscriminatorSettings)], "without --reward-type disc")
    if "run_dir" in given and "save_dir" in given:
        raise BadInput("--run-dir names the whole path, so it cannot be combined with --save-dir.")


def _refuse_any(given: dict[str, Any], names: Sequence[str], when: str) -> None:
    for name in names:
        if name in given:
            raise BadInput(f"{flag(name)} has no meaning {when}.")


def _parser() -> Parser:
    parser = Parser(
        "train",
        f"Train a goal-conditioned policy. Methods: {', '.join(RECIPES)}. "
        "Defaults depend on the method, the preset and the task; a run's config.json lists those it used.",
    )
    parser.usage = "%(prog)s [flags]"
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
