"""Which settings a method has, and the parser that is built from them."""

import argparse
from dataclasses import Field, fields
from typing import Any, NamedTuple, get_type_hints

from mpi_utils.errors import BadInput
from rl_modules.acting.behaviours import Exploration
from rl_modules.data.options import Data, DataColumns, DataLimit, DataPriority, Demonstrations
from rl_modules.engine.budget import Budget
from rl_modules.engine.collection import Collection
from rl_modules.engine.optimizer import Averaging
from rl_modules.engine.sampling import Relabelling
from rl_modules.networks.entity_network import EntitySettings
from rl_modules.networks.mlp import NetworkSettings
from rl_modules.networks.precision import Precision
from rl_modules.networks.preprocessor import InputSettings, Standardising
from rl_modules.perception.encoder import Pixels
from rl_modules.run.aliases import ALIASES, Alias
from rl_modules.run.method import Method
from rl_modules.run.options import Experiment, Layout
from rl_modules.run.registry import registered_methods
from rl_modules.run.replay_agent import FineTuning
from rl_modules.settings.parser import FlagParser, field_options
from rl_modules.settings.parsing import flag

_SHARED_GROUPS = (
    Experiment,
    Layout,
    Budget,
    Relabelling,
    NetworkSettings,
    InputSettings,
    Standardising,
    Precision,
    Averaging,
)
_RESERVED = ("config", "help", "help_all", "print_settings", "on_evaluation")


class Declared(NamedTuple):
    """One setting, as the group that holds it declares it."""

    group: type
    field: Field[Any]

    @property
    def kind(self) -> Any:
        is_text = isinstance(self.field.type, str)  # under `from __future__ import annotations`
        return get_type_hints(self.group)[self.field.name] if is_text else self.field.type

    @property
    def options(self) -> dict[str, Any]:
        """The arguments of `add_argument`."""
        return field_options(self.field, self.kind)


def groups_of(method: Method, online: bool, offline: bool) -> list[type]:
    """The groups that a run reads, if it collects episodes (`online`), reads data (`offline`) or does both."""
    groups = [*_SHARED_GROUPS, *method.groups, *((EntitySettings, Pixels) if method.takes_entities else ())]
    if online:
        groups += [Collection, Exploration]
    if offline:
        groups += [Data, DataPriority, FineTuning if online else DataLimit]
    return groups + [DataColumns] * (offline or Demonstrations in groups)


def settings_of(method: Method) -> dict[str, Declared]:
    """Every setting that some run of the method reads, by name."""
    found: dict[str, Declared] = {}
    for group in groups_of(method, True, method.takes_data):
        for field in fields(group):
            first = found.setdefault(field.name, Declared(group, field))
            if field.name in _RESERVED:
                raise BadInput(f"{group.__name__} declares '{field.name}', a name that `train` uses. Rename it.")
            if first.field is not field:
                raise BadInput(
                    f"{first.group.__name__} and {group.__name__} both declare the setting '{field.name}'. "
                    "Rename yours, or remove it and set the other's value in your method's preset."
                )
    return found


def aliases_of(method: Method) -> dict[str, Alias]:
    """The other names of its settings. A setting of the method's own beats another trainer's flag of that name."""
    own = settings_of(method)
    return {name: alias for name, alias in (ALIASES | dict(method.aliases)).items() if name not in own}


def add_flags(parser: FlagParser, method: Method) -> FlagParser:
    """Adds the method's flags, and the names of other methods' flags, so that those are refused for what they are."""
    options = {name: declared.options for name, declared in settings_of(method).items()}
    options |= {name: alias.options for name, alias in aliases_of(method).items()}
    options["config"] = {}
    for name, option in (other_flags() | options).items():
        parser.add_argument(flag(name), default=argparse.SUPPRESS, **option)
    return parser


def other_flags() -> dict[str, dict[str, Any]]:
    """The flags of all registered methods, each with its arguments of `add_argument`."""
    methods = registered_methods().values()
    groups = dict.fromkeys(group for method in methods for group in groups_of(method, True, True))
    aliases = {name: alias.options for method in methods for name, alias in method.aliases.items()}
    return aliases | {field.name: Declared(group, field).options for group in groups for field in fields(group)}
