"""Opens a dataset for a task, once per node, and makes sure that the two belong together."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from her_modules.episodes import OBSERVATION_KEYS, Episodes
from mpi_utils.errors import BadInput
from mpi_utils.world import World
from offline_data import formats, native
from offline_data.dataset import Dataset, check_finite, count_unclipped
from rl_modules.data.named_columns import advice_on_columns, as_the_task_sees, with_named_columns
from rl_modules.data.options import DataColumns
from rl_modules.data.origin import unshared_arguments
from rl_modules.envs import catalog
from rl_modules.envs.task import Task
from rl_modules.records.provenance import simulator_warning


def open_for(task: Task, path: Path, world: World, named: DataColumns | None = None) -> Dataset:
    if world.size == 1 or world.on_root(lambda: formats.format_of(path)) == "native":
        dataset = fitted(with_named_columns(formats.read(path), named), task)
    else:
        dataset = _share_on_each_node(task, path, world, named)
    outside = sum(world.together(lambda: check_values(dataset, task, world.share(range(len(dataset.episodes))))))
    return with_note_on_clipping(dataset, outside)


def require_reward_of_goals(task: Task) -> None:
    if (info := task.contract.info).required:
        raise BadInput(
            f"the reward of '{task.id}' reads info[{next(iter(info.examples))!r}], which datasets lack. "
            "Train online, or make it part of the achieved goal."
        )


def with_note_on_clipping(dataset: Dataset, actions: int) -> Dataset:
    note = f"{dataset.path}: {actions:,} action value(s) lie outside the task's bounds, and are clipped in training"
    return replace(dataset, notes=(*dataset.notes, note)) if actions else dataset


def check_values(dataset: Dataset, task: Task | None, which: range) -> int:
    """Refuses damage, and values that cannot be right. Returns how many action values need clipping."""
    check_finite(dataset, which)
    outside = 0
    # GoFAR's noisy datasets record the action after the noise and before clipping.
    if task and not task.kwargs.get(catalog.NOISE):
        outside = count_unclipped(dataset, which, task.spec.actions.low, task.spec.actions.high)
    if 0 in which and (dataset.path / native.MANIFEST).exists():
        native.verify(dataset.path)
    return outside


def fitted(dataset: Dataset, task: Task) -> Dataset:
    """The dataset with goals of the task's kind, and with notes on how its origin differs."""
    episodes = as_the_task_sees(dataset, task) if task.goal_columns else _in_the_tasks_order(dataset, task)
    record, spec = dataset.record, task.spec
    columns, is_declared = spec.achieved_columns, spec.goal and spec.goal.declared_columns
    has_whole_goals = not dataset.has_goals or (is_declared and episodes.sizes.goal > spec.sizes.goal)
    if has_whole_goals and columns and episodes.sizes.obs == episodes.sizes.goal == spec.sizes.obs:
        achieved, goal = (np.ascontiguousarray(rows[:, columns]) for rows in (episodes.obs, episodes.goal))
        episodes = replace(episodes, achieved=achieved, goal=goal)
    if episodes.sizes.goal and not spec.goal and episodes.outcome is None:
        raise BadInput(
            f"'{task.id}' has no goal, so its data must hold rewards, and none are read from {dataset.path}. "
            "Make it with launch.generate, or name goals with --achieved-goal, --desired-goal and --success-radius."
        )
    if episodes.sizes != spec.sizes:
        raise BadInput(
            f"{dataset.path}, from episode 0 on, has {episodes.sizes}, but {task.id} has {spec.sizes}."
            + advice_on_columns(dataset)
        )
    episodes = replace(episodes, outcome=None) if spec.goal else episodes
    notes = list(dataset.notes)
    if others := unshared_arguments(record, task):
        notes.append(f"{dataset.path} was made with arguments that this task was not given: {', '.join(others)}")
    if warning := simulator_warning(str(dataset.path), record.get("versions", {})):
        notes.append(warning.removeprefix("warning: "))
    return replace(dataset, episodes=episodes, notes=tuple(notes))


def _in_the_tasks_order(dataset: Dataset, task: Task) -> Episodes:
    """Where the file names the parts of an observation, those that the task's networks read."""
    columns = {}
    for name, key in OBSERVATION_KEYS.items():
        paths = [tuple(path) for path, _, _ in task.flat_layout[key]] if task.flat_layout else [(key,)]
        if not dataset.leaves.keys() >= set(paths):
            return dataset.episodes
        spans = (dataset.leaves[path] for path in paths)
        columns[name] = np.hstack([getattr(dataset.episodes, column)[:, span] for column, span in spans])
    return replace(dataset.episodes, obs=columns["obs"], achieved=columns["achieved"], goal=columns["goal"])


def _share_on_each_node(task: Task, path: Path, world: World, named: DataColumns | None) -> Dataset:
    """One rank per node reads the foreign file and leaves a native copy for all to map. A mapping outlives its file."""
    leads = world.seat.local_rank == 0
    folder = Path(tempfile.mkdtemp(prefix="mpi-gcrl-")) if leads else None

    def copy() -> tuple[Path, Path, tuple[str, ...], bool, str] | None:
        if folder is None:
            return None
        dataset = fitted(with_named_columns(formats.read(path), named), task)
        try:
            native.write_whole(dataset, folder)
        except OSError as error:
            raise BadInput(f"cannot copy {path} to {folder}: {error.strerror}. Point TMPDIR elsewhere.") from error
        return folder, dataset.path, dataset.notes, dataset.has_goals, dataset.format

    try:
        copies = zip(world.seats, world.together(copy), strict=True)
        own = next(made for seat, made in copies if made and seat.node == world.seat.node)
        copied, source, notes, has_goals, format = own
        mapped = native.read(copied)
        world.gather_all(None)  # everyone has mapped it
    finally:
        if folder:
            shutil.rmtree(folder, ignore_errors=True)  # NFS keeps a stand-in for each file that is still mapped
    return replace(mapped, path=source, format=format, notes=notes, has_goals=has_goals)
