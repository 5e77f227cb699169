"""Episodes on several tables, advanced by one call of the simulator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rl_modules.envs.tasks.tabletop.physics import Physics
from rl_modules.envs.tasks.tabletop.rows import Rows
from rl_modules.envs.vector import Observation, StepResult

# From joint positions [tables, joints] and colours [tables, objects] to what is seen of them [tables, width], as
# an observation and as a goal.
Eyes = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass
class Tables:
    rows: Rows
    physics: Physics
    counts: tuple[int, int]
    random_colours: bool
    eyes: Eyes | None = None
    time_limit: int | None = None

    def reset(self, seeds: Sequence[int | np.random.Generator]) -> list[Observation]:
        scene, physics = self.rows.scene, self.physics
        self.colours = np.full((len(seeds), self.counts[1]), -1)
        starts, goals = [], []
        for colours, rng in zip(self.colours, map(np.random.default_rng, seeds), strict=True):
            draw = scene.draw(rng, int(rng.integers(*self.counts, endpoint=True)), self.random_colours)
            colours[: len(draw.colours)] = draw.colours
            starts.append(physics.resting(scene.pusher_start, draw.starts))
            goals.append(physics.resting(scene.pusher_start, draw.goals))
        self.states, self.goal_states = np.array(starts), np.array(goals)
        self._poses, self._on_table = physics.poses(self.states).copy(), self.colours >= 0
        self._steps = np.zeros(len(seeds), np.int64)
        self._goals = self._sense(self.goal_states, physics.poses(self.goal_states), self.colours)[1]
        return self._observe(np.arange(len(seeds)))[0]

    def step(self, episodes: Sequence[int], actions: np.ndarray) -> list[StepResult]:
        which = np.array(episodes)
        states = self.physics.advance(self.states[which], actions)
        poses = self.physics.poses(states)
        # An object whose centre leaves the table is seen where it left, and touches nothing again.
        self._poses[which] = np.where(self._on_table[which, :, None], poses, self._poses[which])
        self._on_table[which] &= (abs(poses[..., :2]) <= self.rows.scene.half_table).all(-1)
        poses[:] = np.where(self._on_table[which, :, None], poses, self.physics.parking)
        self.states[which] = states
        self._steps[which] += 1
        seen, achieved = self._observe(which)
        goals = self._goals[which]
        placed = self.rows.errors(achieved, goals)[0].max(-1) < self.rows.scene.threshold
        outcomes = zip(seen, self.rows.reward(achieved, goals).tolist(), placed.tolist(), which, strict=True)
        return [
            (observation, reward, False, bool(self._steps[episode] == self.time_limit), {"is_success": success})
            for observation, reward, success, episode in outcomes
        ]

    def _observe(self, which: np.ndarray) -> tuple[list[Observation], np.ndarray]:
        obs, achieved = self._sense(self.states[which], self._poses[which], self.colours[which])
        keys = ("observation", "achieved_goal", "desired_goal")
        by_table = zip(obs, achieved, self._goals[which], strict=True)
        return [dict(zip(keys, parts, strict=True)) for parts in by_table], achieved

    def _sense(self, states: np.ndarray, poses: np.ndarray, colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Observations and achieved goals. With eyes, a goal keeps the true rows behind what is seen."""
        objects, positions = self.rows.objects(poses, colours), self.physics.positions(states)
        if self.eyes is None:
            return self.rows.observation(positions[:, :2], objects), self.rows.goal(objects)
        seen, as_goal = self.eyes(positions, colours)
        return seen, np.hstack([as_goal, self.rows.goal(objects)])
