"""A task whose goal is a quaternion, and which has nothing else in common with the in-hand tasks."""

import gymnasium
import numpy as np
from gymnasium import spaces

TOLERANCE = 0.2  # radians


def product(p, q):
    """Of two quaternions whose real part comes last."""
    (x, y, z, w), (a, b, c, d) = p, q
    return np.array([[w, -z, y, x], [z, w, -x, y], [-y, x, w, z], [-x, -y, -z, w]]) @ [a, b, c, d]


class Satellite(gymnasium.Env):
    """Torques about its own axes turn it. Unlike in the in-hand tasks, a quaternion's sign means nothing."""

    def __init__(self):
        goal, state = (spaces.Box(-np.inf, np.inf, (width,), float) for width in (4, 7))
        self.observation_space = spaces.Dict(observation=state, achieved_goal=goal, desired_goal=goal)
        self.action_space = spaces.Box(-1, 1, (3,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        drawn = self.np_random.standard_normal((2, 4))
        (self.attitude, self.goal), self.spin = drawn / np.linalg.norm(drawn, axis=1, keepdims=True), np.zeros(3)
        return self.observe(), {}

    def step(self, action):
        self.spin = 0.6 * self.spin + 0.06 * action
        turned = product(self.attitude, [*self.spin / 2, 1])
        self.attitude = turned / np.linalg.norm(turned)
        reward = float(self.compute_reward(self.attitude, self.goal, {}))
        return self.observe(), reward, False, False, {"is_success": reward == 0}

    def observe(self):
        state = np.hstack([self.attitude, self.spin])
        return {"observation": state, "achieved_goal": self.attitude, "desired_goal": self.goal}

    def compute_reward(self, achieved_goal, desired_goal, info):
        cosine = (achieved_goal * desired_goal).sum(-1)
        return (abs(cosine) > np.cos(TOLERANCE / 2)) - 1.0


gymnasium.register("Satellite-v0", Satellite, max_episode_steps=50)
