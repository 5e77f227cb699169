"""`train --help` and `--help-all`: the chosen method's flags under headings, each with its value if left out."""

import json
from typing import Any

from launch.cli.flags import Parser
from rl_modules.data.options import Data
from rl_modules.envs.catalog import benchmark_of
from rl_modules.run.method import Method
from rl_modules.run.method_settings import aliases_of, settings_of
from rl_modules.run.registry import registered_methods
from rl_modules.run.resolve import resolve
from rl_modules.settings import description_of
from rl_modules.settings.layers import UNMEASURED
from rl_modules.settings.parsing import flag

_OWN, _RARE, _ALIASES = "The method's own", "Rarely needed", "Other names for these flags"
_MEASURED = "set by measuring the task"
# Headings that a method brings come after its own settings.
_ORDER = (
    *("Task and method", "Length of training, and evaluation", "Files, devices and logging", _OWN, None),
    *("Networks", "Hindsight goals", "Exploration and replay", "Off-policy options", "Rewards", "Datasets"),
    *("Objects and images", _RARE, _ALIASES),
)
# What a newcomer needs. `--help` adds the settings that a method of the user's own declares.
_FIRST_FLAGS = (
    *("env", "env_kwargs", "achieved_goal", "action_repeat", "method", "online", "preset", "seed"),
    *("n_epochs", "batch_size", "n_test_rollouts", "stop_at_success"),
    *("run_dir", "device", "video", "max_minutes", "wandb", "quiet"),
    *("gamma", "hidden_size", "init_policy", "demos", "robot", "dataset"),
    *("skills", "steps_per_skill", "goal_examples", "encoder"),
)


def train_help(name: str, method: Method, values: dict[str, Any], shows_all: bool) -> str:
    defaults = _defaults(method, values)
    sections: dict[str, dict[str, dict[str, Any]]] = {}
    for key, declared in settings_of(method).items():
        described = description_of(declared.field)
        is_shown = shows_all or key in _FIRST_FLAGS or _is_the_users(key, declared.group)
        if is_shown and key not in method.unused:
            heading = _RARE if described.rare else getattr(declared.group, "heading", _OWN)
            text = f"{described.help} (default: {_shown(defaults[key])})".strip()
            sections.setdefault(heading, {})[key] = declared.options | {"help": text}
    listed = {key for section in sections.values() for key in section}
    for key, alias in aliases_of(method).items():
        if alias.setting in listed and (shows_all or key in _FIRST_FLAGS):
            heading = _OWN if key in method.aliases else _ALIASES
            sections.setdefault(heading, {})[key] = alias.options | {"help": alias.help}

    parser = Parser(
        "train",
        f"Train a goal-conditioned policy. These are {'all the' if shows_all else 'the main'} flags of --method "
        f"{name}, with their defaults for "
        f"--env {defaults['env']} and --preset {defaults['preset']}. Give --help another method, task or preset to see "
        f"its own. The methods are {', '.join(registered_methods())}. A flag beats a --config file, which beats the "
        "preset. docs/glossary.md explains the terms.",
    )
    parser.usage = "%(prog)s [flags]"
    parser.add_argument("--help-all", action="store_true", help="show every flag of the method")
    parser.add_argument("--config", metavar="FILE", help="read flags from a YAML or JSON file, or from an earlier run")
    parser.add_switch("--print-settings", "print each setting's value and where it came from, and train nothing")
    for heading in sorted(sections, key=lambda heading: _ORDER.index(heading if heading in _ORDER else None)):
        section = parser.add_argument_group(f"Settings of {name}" if heading == _OWN else heading)
        for key, options in sections[heading].items():
            section.add_argument(flag(key), **options | {"help": options["help"].replace("%", "%%")})
    return parser.format_help()


def _is_the_users(key: str, group: type) -> bool:
    declaring = next(each for each in group.__mro__ if key in vars(each).get("__annotations__", ()))
    return not declaring.__module__.startswith("rl_modules.")


def _defaults(method: Method, values: dict[str, Any]) -> dict[str, Any]:
    """Settings that this run would not read, such as an online run's datasets, show their values in one that does."""
    choosing = ("env", "env_name", "env_kwargs", "preset", "online", "dataset", "expert_percent", "random_percent")
    kept = {key: value for key, value in values.items() if key in (*choosing, "method", "config")}
    own = _without_the_task(kept)
    lacks_data = method.takes_data and not benchmark_of(own["env"])
    with_both = {"online": True} | ({"expert_percent": Data.expert_percent} if lacks_data else {})
    task = {key: value for key, value in kept.items() if key not in choosing[4:]}
    return _without_the_task(task | with_both) | own


def _without_the_task(values: dict[str, Any]) -> dict[str, Any]:
    explained = resolve(values, measures=False).explained()
    return {key: _MEASURED if entry["from"] == UNMEASURED else entry["value"] for key, entry in explained.items()}


def _shown(value: Any) -> str:
    if value is None or value == ():
        return "none"
    return (
        " ".join(map(str, value))
        if isinstance(value, tuple)
        else value
        if isinstance(value, str)
        else json.dumps(value)
    )
