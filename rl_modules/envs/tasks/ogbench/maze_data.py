"""Plays the episodes of OGBench's maze datasets, by the published procedures."""

from functools import cache
from typing import Any

import numpy as np

from rl_modules.envs.suite import Expert, Trajectory
from rl_modules.envs.tasks.ogbench.datasets import OGBenchDataset
from rl_modules.envs.tasks.ogbench.directional_ant import random_direction
from rl_modules.envs.tasks.ogbench.simulator import Simulator

_POINT_NOISE, _ANT_NOISE, _EXPLORING_NOISE = 0.5, 0.2, 1.0
_STITCH_CELLS, _STEPS_IN_A_DIRECTION = 4, 10
_POINT_STRIDE, _CLEARANCE = 0.2, 0.01


class MazeCollector:
    """Heads for the centre of the next cell on a shortest way to a goal, with noise on the actions.

    For `explore` data it heads in a random direction instead.
    """

    def __init__(self, dataset: OGBenchDataset, noise: float) -> None:
        self._dataset, self._noise, self._simulator = dataset, noise, Simulator(dataset, terminate_at_goal=False)
        self._maze = maze = self._simulator.env
        self._free = [(i, j) for i, j in np.argwhere(maze.maze_map == 0).tolist()]
        self._vertices = [cell for cell in self._free if not self._is_corridor(*cell)]
        # The oracle searches the maze at every call, and reads only which cells its two points are in.
        self._oracle = cache(lambda cell, goal: maze.get_oracle_subgoal(maze.ij_to_xy(cell), maze.ij_to_xy(goal)))

    def play(self, rng: np.random.Generator) -> Trajectory:
        maze, kind = self._maze, self._dataset.kind
        start, goals = self._free[rng.integers(len(self._free))], self._vertices
        if kind == "stitch":
            goals = [cell for cell in self._free if self._oracle(start, start)[1][cell] == _STITCH_CELLS] or [start]
        task = {"init_ij": start, "goal_ij": goals[rng.integers(len(goals))]}
        seen, actions = [self._simulator.reset(rng, task_info=task)[0]], []
        noises = rng.normal(0, self._noise, (self._dataset.episodes_and_steps[1], *self._simulator.actions.shape))
        with self._simulator.own_randomness():
            for step, noise in enumerate(noises):
                place = maze.get_xy()  # after a teleport, the observation still shows the place before it
                if kind != "explore":
                    way = self._oracle(maze.xy_to_ij(place), maze.xy_to_ij(maze.cur_goal_xy))[0] - place
                    direction = way / (np.hypot(*way) + 1e-6)
                elif step % _STEPS_IN_A_DIRECTION == 0:
                    direction = random_direction(rng)
                actions.append((self._action(seen[-1], direction) + noise).clip(-1, 1))
                state, info = self._step(place, actions[-1])
                seen.append(state)
                if kind == "navigate" and info["success"]:
                    maze.set_goal(goals[rng.integers(len(goals))])
        return np.array(seen), np.array(actions)

    def _action(self, state: np.ndarray, direction: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _step(self, place: np.ndarray, action: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        state, *_, info = self._maze.step(action)
        return state, info

    def _is_corridor(self, i: int, j: int) -> bool:
        walls = self._maze.maze_map
        return bool(walls[i - 1, j] == walls[i + 1, j] != walls[i, j - 1] == walls[i, j + 1])


class PointCollector(MazeCollector):
    """The point's action is the direction itself."""

    def __init__(self, dataset: OGBenchDataset) -> None:
        super().__init__(dataset, _POINT_NOISE)
        maze = self._maze
        self._walls = {(i, j) for i, j in np.argwhere(maze.maze_map == 1).tolist()}
        self._physics_steps, self._reach = maze.frame_skip, float(maze.model.geom("pointbody").size[0]) + _CLEARANCE

    def _action(self, state: np.ndarray, direction: np.ndarray) -> np.ndarray:
        return direction

    def _step(self, place: np.ndarray, action: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        """A step puts the point down at rest, so the physics, which takes most of its time, matters only at a wall."""
        maze, (x, y), reach = self._maze, (place + _POINT_STRIDE * action).tolist(), self._reach
        corners = ((x - reach, y - reach), (x - reach, y + reach), (x + reach, y - reach), (x + reach, y + reach))
        maze.frame_skip = 0 if self._walls.isdisjoint(map(maze.xy_to_ij, corners)) else self._physics_steps
        if not maze.frame_skip:
            maze.data.qacc_warmstart = 0  # as the physics would leave it
        return super()._step(place, action)


class AntCollector(MazeCollector):
    """The ant's action is that of an expert of DirectionalAnt, which sees the direction in place of its position."""

    def __init__(self, dataset: OGBenchDataset, expert: Expert) -> None:
        super().__init__(dataset, _EXPLORING_NOISE if dataset.kind == "explore" else _ANT_NOISE)
        self._expert = expert

    def _action(self, state: np.ndarray, direction: np.ndarray) -> np.ndarray:
        return self._expert(np.concatenate([state[2:], direction]))
