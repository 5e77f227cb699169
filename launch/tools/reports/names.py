"""The names that a report prints for tasks, methods and axes: readable ones, or the user's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from launch.tools.reports.groups import RunGroup
from mpi_utils.errors import BadInput, unknown_name

_READABLE = {
    "env_steps": "Environment steps",
    "updates": "Gradient updates",
    "wall_seconds": "Wall-clock time (s)",
    "Test/env_return": "Return",
    "Test/env_success": "Success rate",
    "Train/env_return": "Return in training",
    "Train/success_rate": "Success rate in training",
}


@dataclass(frozen=True)
class Names:
    """`own` maps a task, a method's label or a key of the metrics to the user's name for it."""

    own: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def checked(cls, renames: Sequence[str], groups: Sequence[RunGroup], keys: Sequence[str]) -> "Names":
        """From OLD=NEW. A label may itself hold an equals sign, so OLD is the longest known name that fits.

        OLD may also be the folder that holds a group's runs, with wildcards.
        """
        known = {*keys, *(name for group in groups for name in (group.task, group.label, group.title))}
        own = {}
        for item in renames:
            old = max((name for name in known if item.startswith(f"{name}=")), key=len, default=item.rpartition("=")[0])
            inside = [
                group.label for group in groups if all(fnmatchcase(run.path.parent.name, old) for run in group.runs)
            ]
            if old not in known and len(set(inside)) != 1:
                raise BadInput(f"--rename takes OLD=NEW: {unknown_name('name', old or item, known)}")
            own[old if old in known else inside[0]] = item[len(old) + 1 :]
        return cls(own)

    def task(self, group: RunGroup) -> str:
        return self.own.get(group.task, group.task)

    def method(self, group: RunGroup) -> str:
        return self.own.get(group.label, self.own.get(group.title, group.title))

    def axis(self, key: str) -> str:
        kind, _, name = key.rpartition("/")
        words = name.replace("_", " ") + {"Loss": " loss", "Test": "", "Train": "", "": ""}.get(kind, f" ({kind})")
        return self.own.get(key, _READABLE.get(key, words[:1].upper() + words[1:]))
