"""A run's replay buffer, read from its newest whole checkpoint, as a dataset."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from her_modules.episodes import Episodes
from mpi_utils.errors import BadInput
from offline_data import native
from offline_data.dataset import Dataset
from rl_modules.data.origin import run_record
from rl_modules.engine.checkpoint_files import Slot, newest_whole
from rl_modules.engine.sampling import Relabelling
from rl_modules.records.files import CHECKPOINT, CONFIG, read_config


def is_run(path: Path) -> bool:
    return (path / CONFIG).is_file() and not (path / native.MANIFEST).exists()


def read_replay(run: Path) -> Dataset:
    """The episodes that the run's main buffer holds, oldest first, without any relabelled copies of them."""
    config = read_config(run)
    slots = [Slot(run / CHECKPOINT / name) for name in "ab"]
    notes: list[str] = []
    if (found := newest_whole(slots, notes.append)) is None:
        raise BadInput(f"{run} has no checkpoint, which is where a run keeps its replay.")
    saved, slot = found
    if not (segments := [segment for segment in saved.segments if segment.buffer == 0]):
        raise BadInput(f"{run} has collected no episodes, so it has no replay.")
    parts, settings = [slot.episodes(segment) for segment in segments], config["settings"]
    episodes = Episodes.join([replace(part, outcome=None) if part.sizes.goal else part for part in parts])
    numbers = segments[0].first + np.arange(len(episodes))
    relabelling = Relabelling(settings["replay_strategy"], settings["relabel_percent"])
    has_copies = settings.get("relabel_at") == "store" and episodes.sizes.goal
    copies = round(relabelling.copies) if has_copies else 0  # each episode's follow it
    kept = np.flatnonzero((numbers >= saved.arrays["store.0.dropped"]) & (numbers % (1 + copies) == 0))
    if episodes.info is not None:
        notes.append("the entries of info that the task's reward reads are left out, since datasets hold none")
    record = run_record(config)
    record |= {"policy": f"replay of {settings['method']}", "seed": settings["seed"], "versions": config["versions"]}
    plain = Episodes.join([replace(episodes.select(kept), info=None, demonstrated=None)])
    return Dataset(plain, run, "replay", record, tuple(note.removeprefix("warning: ") for note in notes))
