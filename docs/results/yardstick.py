"""Prints the seconds that one thread takes for 300 steps of FetchPush and 1,000 products of 256 x 256 matrices."""

import statistics
import time

import gymnasium
import gymnasium_robotics
import numpy as np
import torch

gymnasium.register_envs(gymnasium_robotics)
torch.set_num_threads(1)
env, (left, right) = gymnasium.make("FetchPush-v4").unwrapped, torch.randn(2, 256, 256)


def once() -> float:
    env.reset(seed=0)
    began = time.perf_counter()
    for _ in range(300):
        env.step(np.zeros(4))
    for _ in range(1000):
        torch.mm(left, right)
    return time.perf_counter() - began


print(f"{statistics.median(once() for _ in range(5)):.2f}")
