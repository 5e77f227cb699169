"""One trial of the search for the peers' settings: peer_trial.py CANDIDATE SEED.

It trains an entry of peer_candidates.yaml on FetchPush until it scores 0.9 or its time is up.
"""

import json
import sys
from pathlib import Path

import yaml

from launch.tools.benchmarks.racer import Racer
from rl_modules.envs.task import Task

if __name__ == "__main__":
    candidates = yaml.safe_load(Path(__file__).with_name("peer_candidates.yaml").read_text(encoding="utf-8"))
    candidate = candidates[sys.argv[1]]
    racer, seconds = Racer(Task("FetchPush"), candidate, int(sys.argv[2])), candidate["seconds"]
    while racer.seconds < seconds:
        racer.train_until(min(racer.seconds + 50, seconds))
        print(json.dumps(point := racer.score()), flush=True)
        if point["success_rate"] >= 0.9:
            break
