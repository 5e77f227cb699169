"""Opens a dataset for a task, once per node, and makes sure that the two belong together."""

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mpi_utils.errors import BadInput
from offline_data import formats, native
from offline_data.dataset import Dataset, check_finite, count_unclipped
from rl_modules.envs import catalog
from rl_modules.envs.task import Task
from rl_modules.run.provenance import simulator_warning

if TYPE_CHECKING:
    from mpi_utils.world import World


def open_for(task: Task, path: Path, world: "World") -> Dataset:
    if world.size == 1 or world.on_root(lambda: formats.format_of(path)) == "native":
        dataset = fitted(formats.read(path), task)
    else:
        dataset = _share_on_each_node(task, path, world)
    outside = sum(world.together(lambda: check_values(dataset, task, world.share(range(len(dataset.episodes))))))
    return with_note_on_clipping(dataset, outside)


def with_note_on_clipping(dataset: Dataset, actions: int) -> Dataset:
    note = f"{dataset.path}: {actions:,} action value(s) lie outside the task's bounds, and are clipped in training"
    return replace(dataset, notes=(*dataset.notes, note)) if actions else dataset


def check_values(dataset: Dataset, task: Task | None, which: range) -> int:
    """Refuses damage, and values that cannot be right. Returns how many action values need clipping."""
    check_finite(dataset, which)
    outside = 0
    # GoFAR's noisy datasets record the action after the noise and before clipping.
    if task and not task.kwargs.get(catalog.NOISE):
        outside = count_unclipped(dataset, which, task.contract.action_low, task.contract.action_high)
    if 0 in which and (dataset.path / native.MANIFEST).exists():
        native.verify(dataset.path)
    return outside


def fitted(dataset: Dataset, task: Task) -> Dataset:
    """The dataset with goals of the task's kind, and with notes on how its origin differs."""
    episodes, record, contract = dataset.episodes, dataset.record, task.contract
    columns = task.achieved_columns or contract.goal_columns
    has_whole_goals = not dataset.has_goals or (task.achieved_columns and episodes.sizes.goal > contract.sizes.goal)
    if has_whole_goals and columns and episodes.sizes.obs == episodes.sizes.goal == contract.sizes.obs:
        achieved, goal = (np.ascontiguousarray(rows[:, columns]) for rows in (episodes.obs, episodes.goal))
        episodes = replace(episodes, achieved=achieved, goal=goal)
    if episodes.sizes != contract.sizes:
        raise BadInput(f"{dataset.path}, from episode 0 on, has {episodes.sizes}, but {task.id} has {contract.sizes}.")
    notes = list(dataset.notes)
    made_on = (record.get("env", task.id), record.get("env_kwargs", task.kwargs))
    if made_on not in ((task.id, task.kwargs), (task.ogbench and task.ogbench.name, task.kwargs)):
        notes.append(f"{dataset.path} was made on {made_on[0]} {made_on[1]}, not on {task.id} {task.kwargs}")
    spec = task.envs(1)[0].spec
    here = json.loads(json.dumps(spec.kwargs if spec else {}, default=str)) | {"render_mode": None}
    there = record.get("all_env_kwargs", {}) | {"render_mode": None}
    if others := [f"{name}={value!r:.40}" for name, value in there.items() if here.get(name) != value]:
        notes.append(f"{dataset.path} was made with arguments that this task was not given: {', '.join(others)}")
    if warning := simulator_warning(str(dataset.path), record.get("versions", {})):
        notes.append(warning.removeprefix("warning: "))
    return replace(dataset, episodes=episodes, notes=tuple(notes))


def _share_on_each_node(task: Task, path: Path, world: "World") -> Dataset:
    """One rank per node reads the foreign file and leaves a native copy for all to map. A mapping outlives its file."""
    leads = world.seat.local_rank == 0
    folder = Path(tempfile.mkdtemp(prefix="mpi-gcrl-")) if leads else None

    def copy() -> tuple[Path, Path, tuple[str, ...], bool] | None:
        if folder is None:
            return None
        dataset = fitted(formats.read(path), task)
        try:
            native.write_whole(dataset, folder)
        except OSError as error:
            raise BadInput(f"cannot copy {path} to {folder}: {error.strerror}. Point TMPDIR elsewhere.") from error
        return folder, dataset.path, dataset.notes, dataset.has_goals

    try:
        copies = zip(world.seats, world.together(copy), strict=True)
        copied, source, notes, has_goals = next(made for seat, made in copies if made and seat.node == world.seat.node)
        mapped = native.read(copied)
        world.gather_all(None)  # everyone has mapped it
    finally:
        if folder:
            shutil.rmtree(folder, ignore_errors=True)  # NFS keeps a stand-in for each file that is still mapped
    return replace(mapped, path=source, notes=notes, has_goals=has_goals)
