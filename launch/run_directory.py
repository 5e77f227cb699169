"""A run's files. Only rank 0 touches them, and it never overwrites another run."""

import hashlib
import itertools
import json
import re
from pathlib import Path
from typing import Any

from launch.flags import flag
from launch.settings import Experiment, Layout, Settings
from mpi_utils.atomic import lock, write_json
from mpi_utils.errors import BadInput

FORMAT_VERSION = 1
_RESULTS = ("metrics.jsonl", "policy.pt", "curve.png", "videos", "summary.json")


def run_path(settings: Settings) -> Path:
    """The same experiment always gets the same default directory, and a different one another."""
    layout, experiment = settings[Layout], settings[Experiment]
    if layout.run_dir is not None:
        return Path(layout.run_dir).expanduser()
    digest = hashlib.sha256(json.dumps(settings.values(with_layout=False), sort_keys=True).encode()).hexdigest()
    task = re.sub(r"[^\w.-]+", "_", experiment.env)
    return Path(layout.save_dir).expanduser() / f"{task}-{experiment.method}-seed{experiment.seed}-{digest[:6]}"


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path

    def claim(self, settings: Settings, record: dict[str, Any]) -> bool:
        """Takes the directory until this process ends. False if the run in it is already finished."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            taken = f"another process is training in {self.path}. Give this one its own --run-dir."
            self._lock = lock(self.path / ".lock", taken)
        except OSError as error:
            raise BadInput(f"cannot write the run directory {self.path}: {error.strerror}.") from error
        earlier = [self.path / name for name in _RESULTS if (self.path / name).exists()]
        if earlier or (self.path / "config.json").exists():
            self._refuse_another_run(settings, has_results=bool(earlier))
        if (self.path / "summary.json").exists():
            return False
        if earlier:
            self._set_aside(earlier, settings.notes)
        write_json(
            self.path / "config.json", {"format_version": FORMAT_VERSION, "settings": settings.values(), **record}
        )
        return True

    def append_metrics(self, metrics: dict[str, Any]) -> None:
        with (self.path / "metrics.jsonl").open("a") as file:
            file.write(json.dumps(metrics) + "\n")

    def finish(self, summary: dict[str, Any]) -> None:
        write_json(self.path / "summary.json", summary)

    def _refuse_another_run(self, settings: Settings, has_results: bool) -> None:
        try:
            before = dict(json.loads((self.path / "config.json").read_text())["settings"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BadInput(f"{self.path} holds files that are not a readable run. Choose another --run-dir.") from error
        now = json.loads(json.dumps(settings.values(with_layout=False)))
        changes = [
            f"{flag(name)} {before[name]} -> {value}" for name, value in now.items() if before.get(name, value) != value
        ]
        if changes and has_results:
            raise BadInput(
                f"{self.path} holds a run with other settings ({'; '.join(changes)}). Choose another --run-dir."
            )

    def _set_aside(self, earlier: list[Path], notes: list[str]) -> None:
        aside = next(path for n in itertools.count(1) if not (path := self.path / f"interrupted-{n}").exists())
        aside.mkdir()
        for path in earlier:
            path.rename(aside / path.name)
        notes.append(f"starting this unfinished run again; its files were moved to {aside}")
