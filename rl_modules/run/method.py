"""What a method is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rl_modules.engine.plan import Plan
from rl_modules.run.aliases import Alias
from rl_modules.run.context import RunContext
from rl_modules.settings.layers import Settings

# Values of settings, by name.
Preset = dict[str, Any]
# Gives a preset for its name ("fast" or "reference"), the task's name, and whether the run reads a dataset.
PresetFunction = Callable[[str, str, bool], Preset]
# Takes the resolved settings and the values that the user gave, and raises BadInput if they do not go together.
Check = Callable[[Settings, dict[str, Any]], None]


@dataclass(frozen=True)
class Method:
    """A learning method: its settings, its presets, and how to build its plan.

    `off_policy_method` and `offline_method` make one from a learner. Write it out for a method with its own stages.

    Attributes:
        groups: Its settings, as frozen dataclasses of `setting` fields. Those that all methods share are added.
        preset: Gives the values in which each preset departs from the defaults, and from any `preset_file`.
        build: Makes the networks, the collectors and the stages. It runs once on every rank.
        explores: Whether it trains online when no data is given.
        check: Refuses combinations of settings that make no sense.
        takes_data: Whether it can learn from a dataset.
        takes_entities: Whether its networks come from `RunContext.networks`, so that `--network` can choose them.
        implied: Takes all values and the given ones, and returns the values that follow from them.
        aliases: Further names for its settings.
        unused: Shared settings that it refuses and leaves out of its help, each with the reason: "has no goals".
        sets_one_entity_goals: Whether each of its goals names a single entity.
        needs_goal: False if it can also learn from a task's own reward.
        is_discrete: Whether it is for discrete actions, in place of continuous ones. Its actor then gives each a score.
        name: What runs record as their method, if it is passed to `train` as an object.
        title: What the figures of `launch.report` call it, if not by its name.
        preset_file: The name of the file in rl_modules/presets whose values lie beneath those of `preset`.
    """

    groups: Sequence[type]
    preset: PresetFunction | None
    build: Callable[[RunContext], Plan]
    explores: bool = False
    check: Check | None = None
    takes_data: bool = True
    takes_entities: bool = False
    implied: Callable[[Preset, Preset], Preset] | None = None
    aliases: Mapping[str, Alias] = field(default_factory=dict, hash=False)
    unused: Mapping[str, str] = field(default_factory=dict, hash=False)
    sets_one_entity_goals: bool = False
    name: str = ""
    title: str = ""
    preset_file: str = ""
    needs_goal: bool = True
    is_discrete: bool = False


@dataclass(frozen=True)
class Presets:
    """The values in which a method of your own departs from those that its family shares.

    Attributes:
        reference: For `--preset reference`.
        fast: For `--preset fast`, and for the variants of that.
        by_task: Further values for a (preset, task), such as ("fast", "FetchPush").
        fast_online: Further `fast` values for a task, in runs without data.
    """

    reference: Preset = field(default_factory=dict)
    fast: Preset = field(default_factory=dict)
    by_task: dict[tuple[str, str], Preset] = field(default_factory=dict)
    fast_online: dict[str, Preset] = field(default_factory=dict)

    def __call__(self, name: str, task: str, has_data: bool) -> Preset:
        values = (self.fast if name == "fast" else self.reference) | self.by_task.get((name, task), {})
        return values | (self.fast_online.get(task, {}) if name == "fast" and not has_data else {})
