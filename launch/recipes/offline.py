"""GoFAR and the offline methods that it is compared with."""

from collections.abc import Callable
from functools import partial
from typing import Any

from launch.recipes.base import Preset, Recipe
from launch.recipes.replay_agent import VALUE_GROUPS, ReplayAgent
from launch.recipes.workshop import Workshop
from rl_modules.learners.actionable import Actionable, ActionableSettings
from rl_modules.learners.base import Learner
from rl_modules.learners.gciql import GCIQL, GCIQLSettings
from rl_modules.learners.gcsl import GCSL, GCSLSettings
from rl_modules.learners.gofar import GoFAR, GoFARSettings
from rl_modules.learners.wgcsl import WGCSL, WGCSLSettings
from rl_modules.plan import Plan
from rl_modules.rewards.base import Reward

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
# The published table trains FetchReach on random data alone.
_REACH_DATA: Preset = {"expert_percent": 0.0, "random_percent": 1.0}


def presets(
    reference: Preset, fast: Preset, by_task: dict[tuple[str, str], Preset] | None = None
) -> Callable[[str, str, bool], Preset]:
    """A method's departures from the family's presets, and its further ones by (preset, task)."""

    def preset(name: str, task: str, has_data: bool) -> Preset:
        values = FAST | fast if name == "fast" else REFERENCE | reference
        return values | (_REACH_DATA if task == "FetchReach" else {}) | (by_task or {}).get((name, task), {})

    return preset


def _builder(learner: Callable[..., Learner], group: type, clips_returns: bool = False) -> Callable[[Workshop], Plan]:
    def build(shop: Workshop) -> Plan:
        def make_agent(reward: Reward) -> Learner:
            arguments: list[Any] = [shop.inputs, shop.networks, shop.settings[group]]
            return learner(*arguments, reward.bounds) if clips_returns else learner(*arguments)

        return ReplayAgent(shop, make_agent).plan()

    return build


_GOFAR = {"reward_type": "disc", "relabel_percent": 0.0}
_FAR_SIGHTED: Preset = {"gamma": 0.98, "polyak": 0.95, "n_epochs": 6}
_FAST_GOFAR = _GOFAR | _FAR_SIGHTED | {"value_baseline": True}
_GOFAR_BY_TASK: dict[tuple[str, str], Preset] = {
    # With no expert to copy, the value has to look past the average action.
    ("fast", "FetchReach"): {"chi_leak": 0.15, "gamma": 0.95, "disc_iter": 10, "n_epochs": 3},
    # Measured: with the baseline, this task learns more slowly.
    ("fast", "FetchPick"): {"value_baseline": False, "gamma": 0.95, "polyak": 0.98, "n_epochs": 4},
}
_CHAINING = {"relabel_percent": 0.5, "other_goal_percent": 0.5}
_OGBENCH = {
    "hidden_size": 512,
    "layer_norm": True,
    "batch_size": 1024,
    "n_epochs": 10,
    "n_cycles": 5000,
    "gamma": 0.99,
    "lr_actor": 3e-4,
    "lr_critic": 3e-4,
    "polyak": 0.995,
    "target_step": "update",
    "relabel_percent": 1.0,
    "other_goal_percent": 0.3,
}

_recipe = partial(Recipe, takes_entities=True)

RECIPES = {
    "gofar": _recipe(
        (GoFARSettings, *VALUE_GROUPS),
        presets(_GOFAR, _FAST_GOFAR, _GOFAR_BY_TASK),
        _builder(GoFAR, GoFARSettings),
    ),
    "gcsl": _recipe(
        (GCSLSettings,), presets({"relabel_percent": 1.0}, {"relabel_percent": 1.0}), _builder(GCSL, GCSLSettings)
    ),
    "gcbc": _recipe(
        (GCSLSettings,), presets({"relabel_percent": 0.0}, {"relabel_percent": 0.0}), _builder(GCSL, GCSLSettings)
    ),
    "wgcsl": _recipe(
        (WGCSLSettings, *VALUE_GROUPS),
        presets(
            {"relabel_percent": 1.0, "lr_actor": 5e-4, "lr_critic": 5e-4},
            _FAR_SIGHTED | {"relabel_percent": 1.0},
            {("reference", "FetchReach"): {"baw_delta": 0.15}},
        ),
        _builder(WGCSL, WGCSLSettings, clips_returns=True),
    ),
    "actionablemodel": _recipe(
        (ActionableSettings, *VALUE_GROUPS),
        presets(_CHAINING, _CHAINING | {"negative_actions": 3}),
        _builder(Actionable, ActionableSettings, clips_returns=True),
    ),
    "gciql": _recipe(
        (GCIQLSettings, *VALUE_GROUPS), presets(_OGBENCH, {"relabel_percent": 0.5}), _builder(GCIQL, GCIQLSettings)
    ),
}
