"""Stable-Baselines3's TQC with HER, for as long as one of our runs took: peer_tqc.py ENV EXPERIMENT SEED. Prints JSON.

Its settings are those that RL Baselines3 Zoo 2.9 gives for PandaPush. Its evaluation is not counted in its time.
"""

import json
import statistics
import sys
import time

import gymnasium
import ledger
from sb3_contrib import TQC
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.callbacks import ConvertCallback


def succeeds(model: TQC, env: gymnasium.Env, seed: int) -> bool:
    (seen, info), ends = env.reset(seed=seed), [False]
    while not any(ends):
        seen, _, *ends, info = env.step(model.predict(seen, deterministic=True)[0])
    return bool(info["is_success"])


name, experiment, seed = sys.argv[1:]
allowed = statistics.median(float(row["seconds"]) for key, row in ledger.read().items() if key[0] == experiment)
zoo = {"batch_size": 2048, "gamma": 0.95, "learning_rate": 1e-3, "tau": 0.05, "replay_buffer_class": HerReplayBuffer}
env, began = gymnasium.make(name), time.perf_counter()
model = TQC("MultiInputPolicy", env, policy_kwargs={"net_arch": [512] * 3, "n_critics": 2}, seed=int(seed), **zoo)
model.learn(1_000_000, ConvertCallback(lambda *_: time.perf_counter() - began < allowed))
success = statistics.fmean(succeeds(model, env, episode) for episode in range(100))
print(json.dumps({"allowed_seconds": allowed, "env_steps": model.num_timesteps, "success": success}))
