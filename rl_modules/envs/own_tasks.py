"""Importing this registers our own tasks with Gymnasium."""

from typing import Any

import gymnasium

# Id: class, time limit, arguments.
_TASKS: dict[str, tuple[str, int, dict[str, Any]]] = {
    "PointUMaze-v0": ("point_maze:PointMaze", 100, {"layout": "U"}),
    "PointNMaze-v0": ("point_maze:PointMaze", 100, {"layout": "N"}),
    "PointSpiralMaze-v0": ("point_maze:PointMaze", 200, {"layout": "Spiral"}),
    "AntMazeSmall-v0": ("ant_maze:AntMaze", 300, {}),
    "FarPush-v0": ("far_fetch:FarFetch", 100, {"lifts": False}),
    "FarPickAndPlace-v0": ("far_fetch:FarFetch", 100, {"lifts": True}),
}

for _id, (_entry, _limit, _kwargs) in _TASKS.items():
    gymnasium.register(_id, f"rl_modules.envs.{_entry}", max_episode_steps=_limit, kwargs=_kwargs)
