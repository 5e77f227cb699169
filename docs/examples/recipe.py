"""DDPG+HER with a Huber loss."""

from launch.recipes.off_policy import Presets, recipe
from rl_modules.learners.huber import HuberDDPG, HuberSettings

RECIPES = {"huber": recipe(HuberDDPG, HuberSettings, Presets(fast={"huber_delta": 0.5}))}
