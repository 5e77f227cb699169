"""Stable-Baselines3's TQC with HER, for as long as a run of ours took: peer_tqc.py ENV EXPERIMENT SEED. Prints JSON."""

import json
import statistics
import sys

import ledger

from launch.tools.benchmarks import race
from mpi_utils.world import SoloWorld

name, experiment, seed = sys.argv[1:]
allowed = statistics.median(float(row["seconds"]) for key, row in ledger.read().items() if key[0] == experiment)
reached = race.measure(SoloWorld(), name, int(seed), allowed)
print(json.dumps({"allowed_seconds": allowed, "env_steps": reached["env_steps"], "success": reached["success_rate"]}))
