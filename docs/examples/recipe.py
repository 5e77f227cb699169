"""DDPG+HER with a Huber loss."""

from rl_modules.learners.huber import HuberDDPG, HuberSettings

from launch.recipes.off_policy import Presets, recipe

RECIPES = {"huber": recipe(HuberDDPG, HuberSettings, Presets(fast={"huber_delta": 0.5}))}
