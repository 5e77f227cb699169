"""A small goal environment, with switches for the ways in which real ones differ or go wrong."""

import os
import time
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces


class Point(gymnasium.Env):
    metadata: ClassVar = {"render_modes": []}

    def __init__(self, quirk=None, reward_shift=0.0, limit=1.0, success_key="is_success"):
        self.success_key = success_key
        self.quirk, self.reward_shift, self.limit, self.steps = quirk, reward_shift, limit, 0
        vector = spaces.Box(-np.inf, np.inf, (2,), np.float64)
        goal = spaces.Dict(position=vector) if quirk == "nested" else vector
        self.observation_space = spaces.Dict(observation=vector, achieved_goal=goal, desired_goal=goal)
        self.action_space = spaces.Discrete(4) if quirk == "discrete" else spaces.Box(-limit, limit, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.goal = self.np_random.uniform(-1, 1, (2, 2))
        return self.observe(), {}

    def observe(self):
        return {"observation": self.position, "achieved_goal": self.position, "desired_goal": self.goal}

    def step(self, action):
        self.steps += 1
        rank = os.environ.get("OMPI_COMM_WORLD_RANK") or os.environ.get("PMI_RANK")
        if self.steps > 60 and rank == "1":
            if self.quirk == "raises on rank 1":
                raise RuntimeError("the simulator broke")
            if self.quirk == "exits on rank 1":
                raise SystemExit(0)
            if self.quirk == "hangs on rank 1":
                time.sleep(600)
        if self.steps == 400 and os.environ.get("TOY_FAULT") == "NaN" and rank in (None, "1"):
            self.position = self.position * np.nan
        self.position = self.position + 0.25 * action / self.limit
        info = {self.success_key: self.reached(self.position, self.goal), "effort": float(abs(action).mean())}
        reward = self.compute_reward(self.position, self.goal, info) + (self.quirk == "two rewards")
        terminated = self.compute_terminated(self.position, self.goal, info)
        if self.quirk == "moving goal":
            self.goal = self.goal + 0.1
        return self.observe(), reward, terminated, False, info

    def reached(self, achieved, goal):
        return np.linalg.norm(achieved - goal, axis=None if self.quirk == "no batches" else -1) < 0.2

    def compute_reward(self, achieved, goal, info):
        if self.quirk == "ignores goals":
            return info[self.success_key] - 1.0
        cost = 0.1 * info["effort"] if self.quirk == "info" else 0
        return self.reached(achieved, goal) - 1.0 + self.reward_shift - cost

    def compute_terminated(self, achieved, goal, info):
        return self.quirk == "ends" and bool(self.reached(achieved, goal))


gymnasium.register("Point-v0", Point, max_episode_steps=15)
gymnasium.register("EndlessPoint-v0", Point)
