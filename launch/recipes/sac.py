"""SAC+HER."""

from typing import Any

from launch.flag_checks import refuse_any
from launch.recipes.base import Preset
from launch.recipes.off_policy import Presets, recipe
from launch.settings import Settings
from rl_modules.learners.sac import SAC, SACSettings

REFERENCE: Preset = {
    "gamma": 0.99,
    "lr_actor": 3e-4,
    "lr_critic": 3e-4,
    "polyak": 0.995,
    "target_step": "update",
    "action_l2": 0.0,
    "exploration_noise": 0.0,
    "random_eps": 0.0,
    "warmup_episodes": 20,
    "update_per_step": 1.0,
    "relabel_at": "store",
}
FAST: Preset = {
    "alpha": 0.05,
    "lr_alpha": 3e-3,
    "bound_values": True,
    "exploration_noise": 0.0,
    "actor_delay": 2,
    "polyak": 0.9,
}


def check(settings: Settings, given: dict[str, Any]) -> None:
    if not settings.values()["auto_alpha"]:
        refuse_any(given, ("lr_alpha", "target_entropy"), "with --auto-alpha false")


RECIPES = {"sac": recipe(SAC, SACSettings, Presets(REFERENCE, FAST), check)}
