"""From --demos to the episodes that replay holds for the whole run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from her_modules.episodes import Episodes
from mpi_utils.errors import BadInput
from mpi_utils.world import World
from offline_data.formats import dataset_path
from rl_modules.data.checks import open_for, require_reward_of_goals
from rl_modules.data.options import DataColumns
from rl_modules.data.origin import difference
from rl_modules.data.training_data import Part
from rl_modules.envs.catalog import action_repeat, with_repeat
from rl_modules.envs.task import Task

MOST_STEPS = 1_000_000  # every rank holds them


def load_demonstrations(
    names: Sequence[str], columns: DataColumns, task: Task, world: World, notes: list[str]
) -> list[Part]:
    """A collective. It adds what the user should know of the files to `notes`."""
    require_reward_of_goals(task)
    datasets = [open_for(task, dataset_path(name), world, columns) for name in names]
    if (steps := sum(each.episodes.steps for each in datasets)) > MOST_STEPS:
        raise BadInput(f"--demos takes at most {MOST_STEPS:,} steps, and these hold {steps:,}. Use --dataset instead.")
    successes = [_reached_their_goals(each.episodes, task) for each in datasets]
    if not any(each.any() for each in successes):
        notes.append("no demonstration reaches its goal, so each counts as an example of getting to where it ended")
    parts = []
    for name, dataset, succeeded in zip(names, datasets, successes, strict=True):
        notes += dataset.notes
        kwargs = dataset.record.get("env_kwargs", {})
        if task.repeat % (repeat := action_repeat(kwargs)):
            raise BadInput(f"{dataset.path} holds each action for {repeat} steps. Give --action-repeat {repeat}.")
        as_held = replace(dataset, record=dataset.record | {"env_kwargs": with_repeat(kwargs, task.repeat)})
        if why := difference(as_held if "env_kwargs" in dataset.record else dataset, task, replays=False):
            notes.append(f"{dataset.path} {why}")
        episodes = Episodes.join([dataset.episodes])
        description = f"{dataset.path}: {len(episodes):,} demonstrations, {episodes.steps:,} steps"
        description += f", {succeeded.sum():,} reach their goal" * task.contract.two_valued
        if not any(each.any() for each in successes):
            episodes, succeeded = episodes.aimed_at_their_ends(), ~succeeded
        # One that failed still shows the critic what actions do, and leads to hindsight goals.
        marked = replace(episodes, demonstrated=np.repeat(succeeded, episodes.lengths + 1)[:, None].astype(np.float32))
        record = {"path": name, "format": dataset.format, "episodes": len(episodes), "of": len(episodes)}
        held = with_held_actions(marked, task.repeat // repeat)
        parts.append(Part(held, episodes.steps / steps, description, record=record, unheld=marked))
    return parts


def _reached_their_goals(episodes: Episodes, task: Task) -> np.ndarray:
    """[episodes]. Where the reward cannot tell, all count as good."""
    if not task.contract.two_valued:
        return np.ones(len(episodes), bool)
    rows = episodes.step_rows()
    rewarded = task.rewarded(episodes.achieved[rows + 1], episodes.goal[rows])
    return np.asarray(np.logical_or.reduceat(rewarded, np.cumsum(episodes.lengths) - episodes.lengths))


def with_held_actions(episodes: Episodes, repeat: int) -> Episodes:
    """The episodes as a policy that holds each action for `repeat` steps would have played them.

    An action is the mean of those that it stands for. Each episode is taken once from each of its first steps.
    """
    if repeat == 1:
        return episodes
    parts = []
    for start, length, terminated in zip(episodes.starts, episodes.lengths, episodes.terminated, strict=True):
        for first in range(min(repeat, length)):
            steps = np.arange(first, length, repeat)
            rows = start + np.append(steps, length)
            columns = {name: getattr(episodes, name)[rows] for name in episodes.columns}
            for name in columns.keys() & {"action", "outcome"}:
                columns[name][:-1] = np.add.reduceat(getattr(episodes, name)[start : start + length], steps)
            columns["action"][:-1] /= np.diff(rows)[:, None]
            parts.append(Episodes.packed(columns, np.array([len(steps)]), np.array([terminated])))
    return Episodes.join(parts)
