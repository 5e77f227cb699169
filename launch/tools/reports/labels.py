"""Labels that say how a report's groups of runs differ."""

import json
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from launch.tools.reports.runs import CONTENTS, Run
from rl_modules.records.files import BEST, POLICY
from rl_modules.run.options import BUDGETS, Layout

NOT_THE_EXPERIMENT = {"seed", *Layout.__dataclass_fields__}
_OF_THE_TASK = (
    *("env", "env_kwargs", "achieved_goal", "desired_goal", "success_radius"),
    *("env_noise", "action_repeat", "whole_observation", "encoder", "particles"),
)
_FIRST = ("online", "pretrain_epochs", "preset")  # each of these stands for the many settings that follow from it
_DIGEST_LETTERS = 6


def task_names(runs: Sequence[Run]) -> list[str]:
    """Each run's task. Where a name such as `<lambda>` stands for several, each gets its digest: NAME #3fa2c1."""
    identities: dict[str, dict[str, set[str]]] = {}
    for run in runs:
        if identity := run.facts.get("task_identity"):
            arguments = json.dumps([run.settings.get(name) for name in _OF_THE_TASK], sort_keys=True)
            identities.setdefault(str(run.settings["env"]), {}).setdefault(arguments, set()).add(identity)
    ambiguous = {env for env, by_arguments in identities.items() if max(map(len, by_arguments.values())) > 1}
    envs = [str(run.settings["env"]) for run in runs]
    return [
        _shown(env, envs) + (f" #{_digest(run, 'task_identity')}" if env in ambiguous else "")
        for run, env in zip(runs, envs, strict=True)
    ]


def differences(groups: Sequence[Sequence[Run]]) -> list[list[str]]:
    """For each group of one task and method, NAME=VALUE for the settings that tell it from the others.

    These are all that differ among those that the user gave, and as few more as are needed.
    """
    firsts = [group[0] for group in groups]
    facts = [run.facts for run in firsts]

    def kinds(chosen: Sequence[str]) -> int:
        return len(
            {json.dumps([each.get(name, [...]) for name in chosen], sort_keys=True, default=str) for each in facts}
        )

    differing = sorted(name for name in set().union(*facts) - NOT_THE_EXPERIMENT if kinds([name]) > 1)
    differing.sort(key=lambda name: (name in CONTENTS, name in BUDGETS, _follows_a_preset(name, firsts)))
    given = {name for run in firsts for name in run.config.get("given", ())}
    names = [name for name in differing if name in given]
    for name in (*_FIRST, *differing):
        if kinds([*names, name]) > kinds(names):
            names.append(name)
    values = {name: [each.get(name) for each in facts] for name in names}
    return [
        [
            f"{name}={_digest(run, name) if name in CONTENTS else _shown(run.settings[name], values[name])}"
            for name in names
            if name in run.facts
        ]
        for run in firsts
    ]


def _follows_a_preset(name: str, runs: Sequence[Run]) -> bool:
    """Whether a preset holds this setting, and none of the runs departs from it."""
    agrees = [
        preset[name] == run.settings.get(name)
        for run in runs
        if name in (preset := run.config.get("preset_values", {}))
    ]
    return bool(agrees) and all(agrees)


def _digest(run: Run, name: str) -> str:
    value = run.facts.get(name)
    return (f"{value:08x}" if isinstance(value, int) else str(value))[-_DIGEST_LETTERS:] if value else "unknown"


def _shown(value: Any, among: Sequence[Any]) -> str:
    """A report is for sharing, so an absolute path is cut to the end that tells it from the other values."""
    if isinstance(value, list):
        items = [item for each in among if isinstance(each, list) for item in each]
        return f"[{', '.join(_shown(item, items) for item in value)}]"
    if not (isinstance(value, str) and value.startswith("/")):
        return str(value)
    parts = PurePath(value).parts
    others = [PurePath(other).parts for other in among if isinstance(other, str) and other != value]
    for count in range(2 if parts[-1] in (POLICY, BEST) else 1, len(parts)):
        if all(other[-count:] != parts[-count:] for other in others):
            return "/".join(parts[-count:])
    return value
