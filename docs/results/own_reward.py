"""Trains on a task's own reward for so many steps, and scores 20 new episodes: own_reward.py RUN SEED TASK STEPS WHO.

WHO is `ours`, or `peer` for Stable-Baselines3's SAC. Both have their default settings and one thread. Seconds are the
processor's, up to the end of training, with start-up and, for ours, its evaluations.
"""

import json
import sys
import time

import gymnasium
import numpy as np
import torch

import rl_modules


def main(run: str, seed: str, task: str, steps: str, who: str) -> None:
    torch.set_num_threads(1)
    env, taken = gymnasium.make(task), [0]

    def would_overspend(row: dict[str, float]) -> bool:
        taken.append(int(row["env_steps"]))
        return 2 * taken[-1] - taken[-2] > 1.05 * int(steps)

    if who == "ours":
        act = rl_modules.train(task, None, run, would_overspend, seed=seed, threads=1, n_epochs=999, video=False).policy
    else:
        from stable_baselines3 import SAC

        model = SAC("MlpPolicy", env, seed=int(seed), device="cpu").learn(int(steps))
        taken.append(model.num_timesteps)

        def act(seen: np.ndarray) -> np.ndarray:
            return model.predict(seen, deterministic=True)[0]

    seconds, total = time.process_time(), 0.0
    for episode in range(20):
        seen, ended = env.reset(seed=episode)[0], False
        while not ended:
            seen, reward, terminated, truncated, _ = env.step(act(seen))
            total, ended = total + reward, terminated or truncated
    print(json.dumps({"env_steps": taken[-1], "env_return": total / 20, "core_seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
