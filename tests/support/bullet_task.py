"""A PyBullet task as tutorials write it: every call goes to the default client, so all copies drive one world.

`bits` builds Stable-Baselines3's bit flipping.
"""

import gymnasium
import numpy as np
import pybullet
from gymnasium import spaces


class Ball(gymnasium.Env):
    def __init__(self):
        pybullet.connect(pybullet.DIRECT)
        point = spaces.Box(-np.inf, np.inf, (2,), np.float64)
        self.observation_space = spaces.Dict(observation=point, achieved_goal=point, desired_goal=point)
        self.action_space = spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        start, self.goal = self.np_random.uniform(-1, 1, (2, 2))
        pybullet.resetSimulation()
        pybullet.setTimeStep(0.1)
        self.ball = pybullet.createMultiBody(1, pybullet.createCollisionShape(pybullet.GEOM_SPHERE), -1, [*start, 0])
        return self.observe(), {}

    def observe(self):
        at = np.array(pybullet.getBasePositionAndOrientation(self.ball)[0][:2])
        return {"observation": at, "achieved_goal": at, "desired_goal": self.goal}

    def step(self, action):
        pybullet.resetBaseVelocity(self.ball, [*(2.0 * action), 0])
        pybullet.stepSimulation()
        seen = self.observe()
        reward = self.compute_reward(seen["achieved_goal"], self.goal, {})
        return seen, reward, False, False, {"is_success": reward == 0}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return (np.linalg.norm(achieved_goal - desired_goal, axis=-1) < 0.2) - 1.0

    def close(self):
        pybullet.disconnect()


def bits():
    from stable_baselines3.common.envs import BitFlippingEnv

    return BitFlippingEnv(4, continuous=True)


gymnasium.register("Ball-v0", Ball, max_episode_steps=20)
