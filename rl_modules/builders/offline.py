"""What the offline methods share: their presets, and how their plan is built."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rl_modules.builders.context import RunContext
from rl_modules.builders.method import Method, Preset, PresetFunction
from rl_modules.builders.replay_agent import VALUE_GROUPS, ReplayAgent
from rl_modules.engine.plan import Plan
from rl_modules.learners.base import Learner
from rl_modules.rewards.base import Reward
from rl_modules.settings.groups import GraphSearch, MultiStep
from rl_modules.settings.measurements import Measurements
from rl_modules.settings.user_modules import reference_to

REFERENCE: Preset = {"n_epochs": 100, "n_cycles": 20, "n_batches": 20, "batch_size": 512, "init": "xavier"}
FAST: Preset = {
    "hidden_size": 128,
    "layer_norm": True,
    "relative_goal": True,
    "symmetry": True,
    "batch_size": 256,
    "n_epochs": 4,
    "n_cycles": 50,
    "n_batches": 50,
    "gamma": 0.95,
    "polyak": 0.98,
    "target_step": "update",
    "policy_polyak": 0.998,
    "lr_actor": 1e-3,
    "disc_iter": 5,
    "disc_hidden_size": 64,
    "episodes_per_cycle": 4,
}
# Their online settings were tuned one by one, so those runs do not measure them.
TUNED_BY_NAME = ("FetchReach", "FetchSlide", "HandReach")
FAR_SIGHTED: Preset = {"gamma": 0.98, "polyak": 0.95, "n_epochs": 6}
# For a task whose achieved goal is an object, which most random episodes never touch.
FOR_OBJECTS: Preset = {"data_moved_weight": 20.0}
# There, a critic that its policy climbs comes to overrate actions that the data lacks. Longer targets rest more on what
# really followed, and less on that estimate.
CLIMBING_FOR_OBJECTS: Preset = {"n_step": 6, "gamma": 0.97, "n_epochs": 8}
# The published table trains these on random data alone.
_WITHOUT_AN_EXPERT = ("FetchReach", "DClawTurn")
_RANDOM_DATA: Preset = {"expert_percent": 0.0, "random_percent": 1.0}


def presets(reference: Preset, fast: Preset, by_task: dict[tuple[str, str], Preset] | None = None) -> PresetFunction:
    """A method's departures from the family's presets, and its further ones by (preset, task)."""

    def preset(name: str, task: str, has_data: bool) -> Preset:
        values = FAST | fast if name == "fast" else REFERENCE | reference
        return values | (_RANDOM_DATA if task in _WITHOUT_AN_EXPERT else {}) | (by_task or {}).get((name, task), {})

    return preset


_SHARED = presets({}, {})


def in_goal_units(measured: Measurements) -> Preset:
    """The `fast` settings that depend on the units and the kind of a task's goals."""
    rotations = {"goal_rotations": measured.rotations} if measured.rotations else {}
    moved = dict.fromkeys(("moved_distance", "data_moved_distance"), radii(0.4, measured))
    return {"smallest_deviation": radii(0.2, measured)} | moved | rotations


def radii(count: float, measured: Measurements) -> float:
    return float(f"{count * measured.radius:.3g}")


def for_task(
    preset: str, task: str, has_data: bool, measure: Callable[[], Measurements], for_objects: Preset | None = None
) -> Preset:
    """Adapts the `fast` settings to what a few random episodes show."""
    if preset != "fast":
        return {}
    return in_goal_units(measured := measure()) | (FOR_OBJECTS | (for_objects or {}) if measured.rests else {})


def offline_method(
    learner: Callable[..., Learner],
    group: type,
    presets: PresetFunction = _SHARED,
    learns_values: bool = True,
    clips_returns: bool = False,
    title: str = "",
    multi_step: bool = False,
    for_objects: Preset | None = None,
) -> Method:
    """A method that learns from a dataset, and can be fine-tuned online afterwards.

    `learner` is called with the preprocessor, the networks and its instance of the settings class `group`, and with
    `clips_returns` also with the reward's bounds. With `learns_values` it gets the flags of rewards and targets,
    and with `multi_step` also --n-step. `for_objects` holds the `fast` values that beat all others in a task whose
    achieved goal mostly rests.
    """

    def build(context: RunContext) -> Plan:
        def make_agent(reward: Reward) -> Learner:
            arguments: list[Any] = [context.inputs, context.networks, context.settings[group]]
            return learner(*arguments, reward.bounds) if clips_returns else learner(*arguments)

        return ReplayAgent(context, make_agent).plan()

    def inherited(*arguments: Any) -> Preset:
        replaceable = {key: value for key, value in presets(*arguments).items() if key in (for_objects or {})}
        return _SHARED(*arguments) | replaceable

    groups = (group, *((*VALUE_GROUPS, GraphSearch) if learns_values else ()), *((MultiStep,) if multi_step else ()))
    return Method(
        groups,
        presets,
        build,
        takes_entities=True,
        inherited=inherited,
        name=reference_to(learner),
        title=title,
        for_task=partial(for_task, for_objects=for_objects),
    )
