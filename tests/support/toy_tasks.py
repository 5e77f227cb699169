"""A small goal environment, with switches for the ways in which real ones differ or go wrong."""

import os
import time
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from rl_modules.envs.entities import Entities


class Point(gymnasium.Env):
    metadata: ClassVar = {"render_modes": []}

    def __init__(self, quirk=None, reward_shift=0.0, limit=1.0, success_key="is_success"):
        self.success_key = success_key
        self.quirk, self.reward_shift, self.limit, self.steps = quirk, reward_shift, limit, 0
        vector = spaces.Box(-np.inf, np.inf, (2,), np.float64)
        goal = spaces.Dict(position=vector) if quirk == "nested" else vector
        self.observation_space = spaces.Dict(observation=vector, achieved_goal=goal, desired_goal=goal)
        self.action_space = spaces.Discrete(4) if quirk == "discrete" else spaces.Box(-limit, limit, (2,), np.float32)
        if quirk == "buttons":
            self.action_space = spaces.MultiBinary(2)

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
        if self.quirk == "discrete":
            action = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])[action]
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


class Ledge(gymnasium.Env):
    """No goal. A step pays `scale` times 1 plus its place on a ledge from -1 to 1, and falling off ends the episode."""

    observation_space = spaces.Box(-2, 2, (1,))

    def __init__(self, discrete=False, scale=1.0):
        self.action_space, self.scale = spaces.Discrete(3, start=-1) if discrete else spaces.Box(-1, 1, (1,)), scale

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-1, 1, 1).astype("f")
        return self.place, {}

    def step(self, action):
        assert action in self.action_space
        self.place = (self.place + 0.25 * action).astype("f")
        return self.place, self.scale * (1 + self.place.item()), bool(abs(self.place) > 1), False, {}


gymnasium.register("Ledge-v0", Ledge, max_episode_steps=20)
gymnasium.register("SteppedLedge-v0", Ledge, max_episode_steps=20, kwargs={"discrete": True})


class Watched(gymnasium.ObservationWrapper):
    """The point, whose `observation` is a picture of it: a red spot that lies on grey."""

    def __init__(self):
        super().__init__(gymnasium.make("Point-v0", disable_env_checker=True))
        picture = spaces.Box(0, 255, (24, 32, 3), np.uint8)
        self.observation_space = spaces.Dict({**self.env.observation_space, "observation": picture})

    def observation(self, seen):
        down, across = np.linspace(-2, 2, 24)[:, None], np.linspace(-2, 2, 32)
        spot = np.exp(-10 * ((down - seen["observation"][0]) ** 2 + (across - seen["observation"][1]) ** 2))
        return seen | {"observation": (128 + spot[..., None] * [100, -100, -100]).astype(np.uint8)}


class Dots(gymnasium.Env):
    """Two dots, each moved by its own half of the action. Only its colour tells which row is which."""

    metadata: ClassVar = {"render_modes": []}
    entities = Entities(features=4)  # x, y, colour, presence

    def __init__(self):
        rows = spaces.Box(-np.inf, np.inf, (8,), np.float64)
        self.observation_space = spaces.Dict(observation=rows, achieved_goal=rows, desired_goal=rows)
        self.action_space = spaces.Box(-1, 1, (4,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.colours, self.order = (self.np_random.permutation(2) for _ in range(2))
        self.places, self.goals = self.np_random.uniform(-1, 1, (2, 2, 2))
        return self.observe(), {}

    def observe(self):
        now, wanted = (np.column_stack([at, self.colours, np.ones(2)]) for at in (self.places, self.goals))
        return {"observation": now[self.order].ravel(), "achieved_goal": now.ravel(), "desired_goal": wanted.ravel()}

    def step(self, action):
        self.places = (self.places + 0.3 * action.reshape(2, 2)[self.colours]).clip(-1, 1)
        seen, reached = self.observe(), np.linalg.norm(self.places - self.goals, axis=1).max() < 0.3
        return (
            seen,
            self.compute_reward(seen["achieved_goal"], seen["desired_goal"], {}),
            False,
            False,
            {"success": reached},
        )

    def compute_reward(self, achieved, goal, info):
        achieved, goal = (rows.reshape(*rows.shape[:-1], 2, 4) for rows in (achieved, goal))
        distances = np.linalg.norm((achieved - goal)[..., :2], axis=-1).clip(max=3)
        return -(distances * goal[..., 3]).sum(-1) / goal[..., 3].sum(-1) / 3


gymnasium.register("Dots-v0", Dots, max_episode_steps=15)
