"""A run's files. Only rank 0 touches them, and it never overwrites another run."""

import hashlib
import json
import math
import os
import uuid
from functools import cached_property
from pathlib import Path
from typing import Any

from mpi_utils.atomic import lock, replacing, write_json
from mpi_utils.errors import BadInput
from mpi_utils.paths import file_name, user_path
from rl_modules.records.files import BEST, CHECKPOINT, CONFIG, METRICS, POLICY, SUMMARY, read_config
from rl_modules.run.options import BUDGETS, Experiment, Layout
from rl_modules.settings.layers import Layers, Settings
from rl_modules.settings.parsing import flag

FORMAT_VERSION = 1
_RESULTS = (METRICS, POLICY, SUMMARY, CHECKPOINT, BEST, "policies", "curve.png", "videos", "pictures")
_NAMED = {"env", "method", "seed", "preset"}  # alike whether they are given or left at their defaults
# A checkpoint knows its data and its encoder by content, so the files may move between launches.
_PLACES = ("dataset", "demos", "data_dir", "encoder")


def run_path(settings: Settings) -> Path:
    """The default follows from the flags that were given, so a larger budget or a later release finds it again."""
    if (layout := settings[Layout]).run_dir is not None:
        if not layout.run_dir.strip():  # a shell variable that was not set
            raise BadInput("--run-dir is empty. Name a directory, or leave the flag out.")
        return user_path(layout.run_dir)
    experiment = settings[Experiment]
    chosen = (settings.given.keys() | _NAMED) - set(BUDGETS)
    values = {name: value for name, value in settings.values(without=Layout).items() if name in chosen}

    def named(values: dict[str, Any]) -> Path:
        digest = hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
        name = f"{file_name(experiment.env)}-{file_name(experiment.method)}-seed{experiment.seed}-{digest[:6]}"
        return user_path(layout.save_dir) / name

    # `d/` and `./d` are `d`. Earlier releases named a run by its paths as they were typed.
    plain = {name: _plain_paths(values[name]) for name in _PLACES if values.get(name)}
    return named(values) if named(values).exists() else named(values | plain)


def _plain_paths(paths: str | tuple[str, ...]) -> str | list[str]:
    if isinstance(paths, str):
        return ":".join(str(Path(part)) for part in paths.split(":"))
    return [str(_plain_paths(path)) for path in paths]


def pinned_preset(settings: Settings) -> Layers | None:
    """The preset that the run began with, if it has begun. A release with other presets must not change a run."""
    if not _has_results(path := run_path(settings)):
        return None
    config, preset = read_config(path), Layers()
    for name, value in config["preset_values"].items():
        preset.add(config["preset_layers"].get(name, "run"), {name: value})
    return preset


def _has_results(path: Path) -> bool:
    return any(os.path.exists(path / name) for name in _RESULTS)


class RunDirectory:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.path = settings, run_path(settings)
        self.earlier: dict[str, Any] = {}  # the configuration of the run that this launch continues
        self.used: dict[str, Any] = {}  # the values in effect, for settings that cannot always be met

    def claim(self) -> None:
        """Takes the directory until `release`, or until this process ends."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            taken = f"another process is training in {self.path}. Give this one its own --run-dir."
            self._lock = lock(self.path / ".lock", taken)
        except OSError as error:
            raise BadInput(f"cannot write the run directory {self.path}: {error.strerror}.") from error

    def release(self) -> None:
        self._lock.close()

    def is_finished(self) -> bool:
        """Refuses a directory that holds another experiment."""
        has_results = _has_results(self.path)
        if not has_results and not (self.path / CONFIG).exists():
            return False
        config = read_config(self.path)
        if not has_results:  # a launch that got nowhere binds nothing
            return False
        # A setting that is newer than the run was, in effect, at its default, or at the one that a migration gives.
        self.earlier = config
        before = json.loads(json.dumps(self.settings.defaults())) | config["preset_values"] | config["settings"]
        now = json.loads(json.dumps(self.settings.values(without=Layout)))
        changed = [name for name in now if before[name] != now[name] and name not in _PLACES]
        if refused := [name for name in changed if name not in BUDGETS or _size(now[name]) < _size(before[name])]:
            changes = "; ".join(f"{flag(name)} {before[name]} -> {now[name]}" for name in refused)
            raise BadInput(f"{self.path} holds a run with other settings ({changes}). Choose another --run-dir.")
        return (self.path / SUMMARY).exists() and not changed

    @cached_property
    def run_id(self) -> str:
        return str(self.earlier.get("run_id", uuid.uuid4().hex[:12]))

    def has_moved_data(self) -> bool:
        now = json.loads(json.dumps(self.settings.values()))
        return any(self.earlier["settings"].get(name) != now.get(name) for name in _PLACES)

    def begin(self, record: dict[str, Any], history: list[dict[str, Any]], resumes: bool) -> None:
        """Records this launch, and takes the log back to what the checkpoint knows."""
        if not resumes and (kept := [name for name in (POLICY, BEST, METRICS, SUMMARY) if (self.path / name).exists()]):
            what = "a policy" if kept[0] in (POLICY, BEST) else "results"
            raise BadInput(f"{self.path} holds {what} but no checkpoint to go on from. Choose another --run-dir.")
        (self.path / SUMMARY).unlink(missing_ok=True)
        identity = {"format_version": FORMAT_VERSION, "run_id": self.run_id}
        values = self.settings.values()
        requested = {name: values[name] for name, used in self.used.items() if values.get(name, used) != used}
        values |= {name: self.used[name] for name in requested}
        settings = {"settings": values, "requested": requested}
        settings |= {"preset_values": self.settings.preset.values, "preset_layers": self.settings.preset.sources}
        write_json(self.path / CONFIG, identity | settings | record)
        if history or (self.path / METRICS).exists():
            with replacing(self.path / METRICS) as file:
                file.writelines(json.dumps(row).encode() + b"\n" for row in history)

    def append_metrics(self, row: dict[str, Any]) -> None:
        with (self.path / METRICS).open("a") as file:
            file.write(json.dumps(row) + "\n")

    def finish(self, summary: dict[str, Any]) -> None:
        write_json(self.path / SUMMARY, summary)


def _size(budget: float | None) -> float:
    return math.inf if budget is None else budget
