"""Methods that users have copied into this folder. A module here adds methods by defining `RECIPES`, a dict by name.

A new method is better kept in the user's own folder, and named as `--method module:name`.
"""

import importlib
import pkgutil

from rl_modules.builders.registry import register, registered_methods

for _found in pkgutil.iter_modules(__path__):
    _name = f"{__name__}.{_found.name}"
    register(getattr(importlib.import_module(_name), "RECIPES", {}), _name)

RECIPES = registered_methods()
