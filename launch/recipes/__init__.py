"""Recipes join learners, rewards and sources into methods, and hold their presets."""

from launch.recipes import ddpg

RECIPES = {"ddpg": ddpg.RECIPE}
