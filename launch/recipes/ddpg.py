"""DDPG+HER. The groups' defaults are its online `reference` preset, and the shared `fast` settings were tuned on it."""

from launch.recipes.off_policy import FAST, FAST_BY_TASK, Presets, recipe
from rl_modules.learners.ddpg import DDPG, DDPGSettings

__all__ = ["FAST", "FAST_BY_TASK", "RECIPE", "RECIPES", "build", "preset"]

RECIPE = recipe(DDPG, DDPGSettings, Presets())
RECIPES = {"ddpg": RECIPE}
preset, build = RECIPE.preset, RECIPE.build
