"""A picture of each of a maze's fixed tasks: the learned distance to its goal, the planned way and the path taken."""

from pathlib import Path
from typing import Any

import numpy as np

from mpi_utils.atomic import replacing
from rl_modules.acting.behaviours import greedy
from rl_modules.acting.evaluation import evaluation_episodes
from rl_modules.acting.graph_search import Steps
from rl_modules.acting.policy import Policy
from rl_modules.envs.task import Task
from rl_modules.networks.distances import Distance

_POINTS_ACROSS, _WALL = 80, "0.25"


def draw_maze(task: Task, policy: Policy, distance: Distance | None, folder: Path) -> None:
    from matplotlib.collections import PatchCollection
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    walls = task.maze_walls
    assert walls is not None
    with policy.acting_on_the_cpu():
        played = evaluation_episodes(task, greedy(policy), range(task.fixed_tasks))
    episodes, figure = played.episodes, Figure(figsize=(12, 7), dpi=90, layout="constrained")
    *panels, spare = figure.subplots(2, 3).flat
    for number, axes in enumerate(panels):
        rows = episodes.span(number)
        obs, path, goal = episodes.obs[rows.start], episodes.achieved[rows], episodes.goal[rows.start]
        if distance:
            _shade(axes, Steps(distance), walls, obs, path[0], goal)
        axes.add_collection(PatchCollection([Rectangle(low, *(high - low)) for low, high in walls], color=_WALL))
        if policy.waypoints:
            way = policy.waypoints.graph().way(obs, path[0], goal)
            axes.plot(*way[:, :2].T, "o--", color="darkorange", ms=3, linewidth=1, label="planned way")
        axes.plot(
            *path[:, :2].T, "o-", color="crimson", markevery=[0], linewidth=1.5, label="path taken, from its start"
        )
        axes.plot(*goal[:2], "*", color="white", markeredgecolor="black", ms=14, label="goal")
        outcome = "reached" if played.final_success[number] else "not reached"
        axes.set(title=f"task {number + 1}: {outcome} in {len(path) - 1} steps", aspect="equal", xticks=[], yticks=[])
        axes.margins(0)
        axes.set_facecolor(_WALL if distance else "white")  # the shading stops a little short of the walls
    spare.legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    spare.set_axis_off()
    figure.suptitle(task.id)
    with replacing(folder / "maze.png") as file:
        figure.savefig(file, format="png")


def _shade(axes: Any, steps: Steps, walls: np.ndarray, obs: np.ndarray, achieved: np.ndarray, goal: np.ndarray) -> None:
    """By the steps to the goal from the first state, moved to each place. Inside walls, nothing was learned."""
    x, y = np.linspace(walls.min((0, 1)), walls.max((0, 1)), _POINTS_ACROSS).T
    places = np.stack(np.meshgrid(x, y), -1)
    moved_obs, moved = (np.dstack([places, np.tile(each[2:], (len(y), len(x), 1))]) for each in (obs, achieved))
    in_wall = ((places[..., None, :] >= walls[:, 0]) & (places[..., None, :] <= walls[:, 1])).all(-1).any(-1)
    mesh = axes.pcolormesh(x, y, np.ma.masked_array(steps(moved_obs, moved, goal), in_wall), cmap="viridis_r")
    axes.figure.colorbar(mesh, ax=axes, shrink=0.7, label="learned steps to the goal")
