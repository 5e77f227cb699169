"""Trains on FetchPush as on one robot, and scores the policy on 100 new episodes: robot.py RUN SEED EPISODES DEMOS.

EPISODES is the most that the task may see, with the DEMOS scripted demonstrations and the reset at start-up.
"""

import json
import subprocess
import sys
from typing import Any

import rl_modules


def main(run: str, seed: str, most: str, demos: str) -> None:
    flags: dict[str, Any] = {"seed": seed, "robot": True, "n_epochs": 999}
    if int(demos):
        generate = f"launch.generate --env FetchPush --policy scripted --episodes {demos} --seed {seed}".split()
        subprocess.run([sys.executable, "-m", *generate, "--out", f"{run}/demos"], check=True)
        flags["demos"] = [f"{run}/demos"]
    figures = {}

    def ends(row: dict[str, float]) -> bool:
        episodes = int(demos) + 1 + row["env_steps"] / row["Test/episode_length"]
        figures.update(episodes=episodes, played=row["Test/success_rate"])
        return episodes + row["Test/episodes"] > int(most)

    policy = rl_modules.train("FetchPush", None, f"{run}/run", ends, **flags).policy
    print(json.dumps(figures | {"success": rl_modules.evaluate(policy, "FetchPush")["Test/success_rate"]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
