"""Importing this registers our own tasks with Gymnasium."""

from contextlib import suppress
from typing import Any

import gymnasium

from rl_modules.envs.tasks.ogbench.datasets import DATASETS
from rl_modules.envs.tasks.tabletop.scenes import SCENES, STEPS_PER_OBJECT, object_counts

# Id: class, time limit, arguments.
_TASKS: dict[str, tuple[str, int, dict[str, Any]]] = {
    "PointUMaze-v0": ("point_maze:PointMaze", 100, {"layout": "U"}),
    "PointNMaze-v0": ("point_maze:PointMaze", 100, {"layout": "N"}),
    "PointSpiralMaze-v0": ("point_maze:PointMaze", 200, {"layout": "Spiral"}),
    "AntMazeSmall-v0": ("ant_maze:AntMaze", 300, {}),
    "FarPush-v0": ("far_fetch:FarFetch", 100, {"lifts": False}),
    "FarPickAndPlace-v0": ("far_fetch:FarFetch", 100, {"lifts": True}),
    "SawyerPush-v0": ("sawyer:Sawyer", 200, {"lifts": False}),
    "SawyerPickAndPlace-v0": ("sawyer:Sawyer", 200, {"lifts": True}),
    "GatedPoint-v0": ("gated_point:GatedPoint", 25, {}),
    "AntBlocks-v0": ("changing_ants:AntBlocks", 100, {}),
    "AntBrokenLeg-v0": ("changing_ants:AntBrokenLeg", 100, {}),
    "DClawTurn-v0": ("claw:ClawTurn", 80, {}),
    "PointReach-v0": ("point_rooms:PointRooms", 50, {"has_walls": False}),
    "PointRooms-v0": ("point_rooms:PointRooms", 50, {"has_walls": True}),
    "MetaWorldReach-v0": ("meta_world:MetaWorld", 100, {"kind": "reach"}),
    "MetaWorldPush-v0": ("meta_world:MetaWorld", 100, {"kind": "push"}),
    "MetaWorldPickPlace-v0": ("meta_world:MetaWorld", 100, {"kind": "pick-place"}),
    "MetaWorldDoor-v0": ("meta_world:MetaWorld", 150, {"kind": "door"}),
}
_TASKS |= {
    name: ("tabletop.env:Tabletop", STEPS_PER_OBJECT * scene.objects, {"scene": name}) for name, scene in SCENES.items()
}
_TASKS |= {name: ("ogbench.env:OGBench", each.time_limit, {"dataset": name}) for name, each in DATASETS.items()}

for _id, (_entry, _limit, _kwargs) in _TASKS.items():
    gymnasium.register(_id, f"rl_modules.envs.tasks.{_entry}", max_episode_steps=_limit, kwargs=_kwargs)


def with_time_limit(env_id: str, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Episodes on a table grow with the number of objects, unless the arguments set a limit."""
    with suppress(KeyError, ValueError):  # building the task refuses a bad count
        most = object_counts(SCENES[env_id], kwargs.get("n_objects"))[1]
        return {"max_episode_steps": STEPS_PER_OBJECT * most} | kwargs
    return kwargs
