"""Recipes join learners, rewards and sources into methods, and hold their presets."""

from launch.recipes import ddpg, offline

RECIPES = {"ddpg": ddpg.RECIPE, **offline.RECIPES}
