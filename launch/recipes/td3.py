"""TD3+HER."""

from launch.recipes.base import Preset
from launch.recipes.off_policy import Presets, recipe
from rl_modules.learners.td3 import TD3, TD3Settings

REFERENCE: Preset = {
    "lr_actor": 3e-4,
    "lr_critic": 3e-4,
    "actor_delay": 2,
    "polyak": 0.995,
    "target_step": "update",
    "action_l2": 0.0,
    "exploration_noise": 0.1,
    "random_eps": 0.0,
    "warmup_episodes": 20,
    "update_per_step": 1.0,
}
FAST: Preset = {"actor_delay": 2, "polyak": 0.9}

RECIPES = {"td3": recipe(TD3, TD3Settings, Presets(REFERENCE, FAST))}
