"""Batched simulators, as Gymnasium makes them and as GPU simulators do."""

import gymnasium
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv

import toy_tasks  # noqa: F401  (registers the tasks)


def copies_of(task="Point-v0", mode="NextStep", copies=4, processes=False, **arguments):
    kind = gymnasium.vector.AsyncVectorEnv if processes else gymnasium.vector.SyncVectorEnv
    return kind(
        [lambda: gymnasium.make(task, disable_env_checker=True, **arguments)] * copies,
        autoreset_mode=AutoresetMode(mode),
    )


class Sliders(VectorEnv):
    """In torch, with one array that it writes over. It shows a place and a target, and resets in an ending's step."""

    single_observation_space, single_action_space = spaces.Box(-9, 9, (2,)), spaces.Box(-1, 1, (1,))

    def __init__(self, num_envs=8, keeps_last=True, max_episode_steps=None):
        self.num_envs, self.keeps_last = num_envs, keeps_last
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def reset(self, *, seed=None, options=None):
        self.state = torch.rand(self.num_envs, 2, generator=torch.Generator().manual_seed(seed)) - 0.5
        return self.state, {}

    def step(self, actions):
        assert (type(actions), actions.dtype) == (torch.Tensor, torch.float32)
        self.state[:, :1] += 0.3 * actions
        reward, fell = -(self.state[:, 0] - self.state[:, 1]).abs(), self.state[:, 0].abs() > 1
        info = {"success": reward > -0.1}
        if fell.any() and self.keeps_last:
            info = {"final_observation": self.state.clone(), "final_info": info, "success": info["success"] | fell}
        self.state[fell] = 0
        return self.state, reward, fell, torch.zeros_like(fell), info


gymnasium.register("Sliders-v0", vector_entry_point=Sliders, max_episode_steps=12)
