"""One trial of the search for the peers' settings: peer_trial.py CANDIDATE SEED.

It trains an entry of peer_candidates.yaml on FetchPush until it scores 0.9 or its time is up.
"""

import json
import sys
from pathlib import Path

import yaml

from launch.tools.benchmarks import race
from mpi_utils.world import SoloWorld

if __name__ == "__main__":
    candidates = yaml.safe_load(Path(__file__).with_name("peer_candidates.yaml").read_text(encoding="utf-8"))
    candidate = candidates[sys.argv[1]]
    print(json.dumps(race.measure(SoloWorld(), candidate, "FetchPush", int(sys.argv[2]), candidate["seconds"], 0.9)))
