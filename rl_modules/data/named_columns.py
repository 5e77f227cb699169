"""Makes a task's observation and goals of the columns of a file that has no goals."""

from dataclasses import replace

import numpy as np

from her_modules.episodes import Episodes
from mpi_utils.errors import BadInput
from offline_data.dataset import Dataset
from rl_modules.data.options import DataColumns
from rl_modules.envs.flat_layout import Leaf, width_of
from rl_modules.envs.goal_columns import BARE, ZERO, terms_of, total
from rl_modules.envs.task import Task


def with_named_columns(dataset: Dataset, named: DataColumns | None) -> Dataset:
    """As --data-observation, --data-achieved and --data-desired say. A file with goals of its own stays as it is."""
    episodes = dataset.episodes
    if not named or named == DataColumns():
        return dataset
    if dataset.has_goals and episodes.sizes.goal:
        note = f"{dataset.path} has goals of its own, so the flags that name its columns do not apply to it"
        return replace(dataset, notes=(*dataset.notes, note))
    if named.data_desired and not named.data_achieved:
        raise BadInput("--data-desired needs --data-achieved, to name the columns that must reach that goal.")

    def read(written: str, what: str) -> np.ndarray:
        return np.asarray(total(episodes.obs, terms_of(written, _leaves(dataset), what, str(dataset.path))))

    parts = [read(each, "observation") for each in named.data_observation]
    obs = np.hstack(parts) if parts else episodes.obs
    achieved = read(named.data_achieved, "achieved goal") if named.data_achieved else obs
    chosen = replace(episodes, obs=obs, achieved=achieved).aimed_at_their_ends()
    if desired := named.data_desired:
        chosen = replace(chosen, goal=0 * achieved if desired == ZERO else read(desired, "desired goal"))
        if chosen.goal.shape != achieved.shape:
            widths = f"--data-achieved has {achieved.shape[1]} values and --data-desired {chosen.goal.shape[1]}"
            raise BadInput(f"{widths}. Make them alike.")
    return replace(dataset, episodes=chosen, has_goals=bool(named.data_achieved), leaves={})


def as_the_task_sees(dataset: Dataset, task: Task) -> Episodes:
    """A file of the task's own observations, split as --achieved-goal does, or with rewards in the place of goals."""
    episodes, columns = dataset.episodes, task.goal_columns
    is_whole = columns and episodes.sizes.obs == sum(map(width_of, columns.leaves))
    if not (columns and is_whole) or (dataset.has_goals and episodes.sizes.goal):
        return episodes
    obs = episodes.obs
    if dataset.leaves.keys() >= set(paths := [tuple(path) for path, _, _ in columns.leaves]):
        obs = np.hstack([obs[:, dataset.leaves[path][1]] for path in paths])
    if not task.spec.goal:
        has_rewards = episodes.outcome is not None
        return replace(episodes, obs=obs, achieved=obs[:, :0], goal=obs[:, :0]) if has_rewards else episodes
    obs, achieved, goal = map(np.ascontiguousarray, columns.split(obs).values())
    last = episodes.starts + episodes.lengths
    # Under a hindsight goal, an episode that ended at its own goal would have gone on.
    failed = episodes.terminated & (task.reward(achieved[last], goal[last]) < 0)
    return replace(episodes, obs=obs, achieved=achieved, goal=goal, terminated=failed)


def advice_on_columns(dataset: Dataset) -> str:
    """For a file that does not fit its task."""
    if dataset.has_goals and dataset.episodes.sizes.goal:
        return ""
    held = ", ".join(f"{'/'.join(map(str, path))} ({shape[0]} columns)" for path, shape, _ in _leaves(dataset))
    return f" The file has {held}. Choose among them with --data-observation, --data-achieved and --data-desired."


def _leaves(dataset: Dataset) -> list[Leaf]:
    widths = {path: span.stop - span.start for path, (column, span) in dataset.leaves.items() if column == "obs"}
    return [
        (list(path), [width], "float32") for path, width in (widths or {(BARE,): dataset.episodes.sizes.obs}).items()
    ]
