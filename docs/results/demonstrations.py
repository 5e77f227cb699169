"""Trains on a task of Meta-World from ten episodes of its own script: demonstrations.py RUN SEED TASK STEPS KIND.

KIND is `good`, `none`, or `poor`, where in half of the episodes the script is shown the object and the goal 8 cm from
where they are. The run ends at a success of 0.95, or before it would take more than STEPS with the demonstrations'.
"""

import json
import sys
import warnings
from typing import Any

import numpy as np
from metaworld.policies import ENV_POLICY_MAP

import rl_modules

EPISODES, ERROR = 10, 0.08


def record(folder: str, task: str, seed: int, poor: int) -> int:
    """Returns the steps that it took."""
    warnings.simplefilter("ignore")  # the scripts warn that their actions will be clipped
    script, rng, steps = ENV_POLICY_MAP[f"{task}-v3"](), np.random.default_rng(seed), 0
    with rl_modules.RecordEpisodes(rl_modules.make_env(f"MetaWorld/{task}-v3"), folder) as env:
        scene: Any = env.unwrapped
        for episode in range(EPISODES):
            seen, ended, angle = env.reset(seed=int(rng.integers(2**31)))[0], False, rng.uniform(0, 2 * np.pi)
            error = ERROR * np.array([np.cos(angle), np.sin(angle), 0]) * (episode >= EPISODES - poor)
            while not ended:
                state = np.hstack([seen["observation"], scene.stock._target_pos + error])
                state[4:7] += error
                seen, _, terminated, truncated, _ = env.step(script.get_action(state).clip(-1, 1))
                ended, steps = terminated or truncated, steps + 1
    return steps


def main(run: str, seed: str, task: str, most: str, kind: str) -> None:
    demos = {} if kind == "none" else {"demos": [f"{run}/demos"]}
    recorded = record(f"{run}/demos", task, int(seed), EPISODES // 2 * (kind == "poor")) if demos else 0
    taken, scores = [recorded], []

    def ends(row: dict[str, float]) -> bool:
        taken.append(recorded + int(row["env_steps"]))
        scores.append(row["Test/success_rate"])
        return scores[-1] >= 0.95 or 2 * taken[-1] - taken[-2] > int(most)

    flags: dict[str, Any] = {"seed": seed, "n_epochs": 999, "video": False, "do_nothing": False} | demos
    rl_modules.train(f"MetaWorld/{task}-v3", None, f"{run}/run", ends, **flags)
    print(json.dumps({"env_steps": taken[-1], "success": scores[-1], "clone": scores[0], "lowest": min(scores)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
