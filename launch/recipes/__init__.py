"""Recipes join learners, rewards and sources into methods, and hold their presets.

Any module here that defines `RECIPES`, a dict by method name, adds those methods.
"""

import importlib
import pkgutil

from launch.recipes.base import Recipe

RECIPES: dict[str, Recipe] = {
    method: recipe
    for module in pkgutil.iter_modules(__path__)
    for method, recipe in getattr(importlib.import_module(f"{__name__}.{module.name}"), "RECIPES", {}).items()
}
