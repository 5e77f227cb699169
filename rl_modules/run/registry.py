"""Finds a method by the name that the user gave: a registered one, or `module:name` for one of the user's own."""

import importlib
import pkgutil
from functools import cache

from mpi_utils.errors import BadInput, unknown_name
from rl_modules.engine.plan import Plan
from rl_modules.run.checks import require_fitting_task
from rl_modules.run.context import RunContext
from rl_modules.run.method import Method
from rl_modules.run.options import Experiment
from rl_modules.settings.user_modules import import_named, reference_to

_OWN_PACKAGE = "rl_modules.methods"


@cache
def registered_methods() -> dict[str, Method]:
    """The methods that have a plain name. They are found as plug-ins are, so that nothing here names one."""
    methods: dict[str, Method] = {}
    for found in pkgutil.iter_modules(importlib.import_module(_OWN_PACKAGE).__path__):
        module = f"{_OWN_PACKAGE}.{found.name}" + (".method" if found.ispkg else "")
        for name, method in getattr(importlib.import_module(module), "METHODS", {}).items():
            if methods.setdefault(name, method) is not method:
                raise BadInput(f"{module} adds a method named '{name}', and there is one already. Rename it.")
    return methods


def find_method(name: str) -> Method:
    """The method of this name. `module:name` imports the module, so it must come from the user and not from a file."""
    if ":" not in name:
        if name not in registered_methods():
            raise unknown_name("method", name, registered_methods())
        return registered_methods()[name]
    module, attribute = import_named(name, "method")
    methods = {key: value for key, value in vars(module).items() if isinstance(value, Method)}
    methods |= getattr(module, "METHODS", {})
    if attribute not in methods:
        held = f"It has: {', '.join(methods)}." if methods else "Make one with rl_modules.off_policy_method."
        raise BadInput(f"the module '{module.__name__}' has no Method named '{attribute}'. {held}")
    return methods[attribute]


def name_of(method: Method) -> str:
    """A registered method's plain name. Any other has a colon, so that no file can pass it off as a registered one."""
    plain = next((name for name, each in registered_methods().items() if each is method), None)
    name = method.name or reference_to(method.build)
    return plain or (name if ":" in name else f"python:{name}")


def build_plan(context: RunContext) -> Plan:
    """The plan of the method that the run's settings choose."""
    settings = context.settings
    require_fitting_task(settings, context.task)
    return (settings.method or find_method(settings[Experiment].method)).build(context)
