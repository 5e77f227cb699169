"""What a method is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rl_modules.builders.context import RunContext
from rl_modules.engine.plan import Plan
from rl_modules.settings.aliases import Alias
from rl_modules.settings.groups import Settings
from rl_modules.settings.measurements import Measurements

# Values of settings, by name.
Preset = dict[str, Any]
# Gives a preset for its name ("fast" or "reference"), the task's name, and whether the run reads a dataset.
PresetFunction = Callable[[str, str, bool], Preset]
# Gives the changes that make another preset of `fast`. See `Method.from_fast`.
Derivation = Callable[[Preset, int, Measurements | None], Preset]
# Takes the resolved settings and the values that the user gave, and raises BadInput if they do not go together.
Check = Callable[[Settings, dict[str, Any]], None]


@dataclass(frozen=True)
class Method:
    """A learning method: its settings, its presets, and how to build its plan.

    `off_policy_method` and `offline_method` make one from a learner. Write it out for a method with its own stages.

    Attributes:
        groups: Its settings, as frozen dataclasses of `setting` fields. Those that all methods share are added.
        preset: The values in which each preset departs from the settings' defaults.
        build: Makes the networks, the collectors and the stages. It runs once on every rank.
        explores: Whether it trains online when no data is given.
        for_horizon: Takes the preset's name and the actions in an episode, and gives values for an online run with
            episodes of that length. They beat the `inherited` values of the preset, and none of its others.
        check: Refuses combinations of settings that make no sense.
        takes_data: Whether it can learn from a dataset.
        takes_entities: Whether its networks come from `RunContext.networks`, so that `--network` can choose them.
        implied: Takes all values and the given ones, and returns the values that follow from them.
        inherited: The part of `preset` that a family of methods shares, as against what this method sets itself.
        aliases: Further names for its settings.
        unused: Shared settings that it refuses and leaves out of its help, each with the reason: "has no goals".
        sets_one_entity_goals: Whether each of its goals names a single entity.
        for_task: Takes the preset's name, the task's name, whether the run reads a dataset, and a function that gives
            the task's Measurements. Its values rank as those of `for_horizon` do, and just above them.
        name: What runs record as their method, if it is passed to `train` as an object.
        title: What the figures of `launch.report` call it, if not by its name.
        from_fast: Further presets for online runs, by name: "large" or "sample-efficient". Each takes the `fast`
            values, the actions in an episode, and any Measurements of the task, and returns what it changes.
    """

    groups: Sequence[type]
    preset: PresetFunction
    build: Callable[[RunContext], Plan]
    explores: bool = False
    for_horizon: Callable[[str, int], Preset] | None = None
    check: Check | None = None
    takes_data: bool = True
    takes_entities: bool = False
    implied: Callable[[Preset, Preset], Preset] | None = None
    inherited: PresetFunction | None = None
    aliases: Mapping[str, Alias] = field(default_factory=dict, hash=False)
    unused: Mapping[str, str] = field(default_factory=dict, hash=False)
    sets_one_entity_goals: bool = False
    name: str = ""
    title: str = ""
    for_task: Callable[[str, str, bool, Callable[[], Measurements]], Preset] | None = None
    from_fast: Mapping[str, Derivation] = field(default_factory=dict, hash=False)
