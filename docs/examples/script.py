import gymnasium
import numpy as np
from puck import Puck

from rl_modules import evaluate, train


def make_env() -> gymnasium.Env:
    env = gymnasium.wrappers.TimeLimit(Puck(radius=0.2), max_episode_steps=25)
    return gymnasium.wrappers.RescaleAction(env, np.float32(-1), np.float32(1))


result = train(make_env, "sac", "runs/puck", on_evaluation=lambda row: row["Test/success_rate"] >= 0.9, n_cycles=10)
print(evaluate(result.policy, make_env, episodes=50))
