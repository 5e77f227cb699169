"""What it costs two jobs to share two cores without being pinned. Prints JSON."""

import json
import subprocess
import sys
import tempfile
import time

TRAIN = [sys.executable, "-m", "launch.train", "--env=FetchPush", "--n-epochs=1", "--video=false", "--quiet=true"]
BOTH = ["taskset", "-c", "0,1"]


def seconds(*launchers: list[str]) -> float:
    """Until all have ended, when started together."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        jobs = [subprocess.Popen([*each, *TRAIN, f"--run-dir={folder}/{n}"]) for n, each in enumerate(launchers)]
        if {job.wait() for job in jobs} != {0}:
            raise SystemExit("a run failed")
        return time.perf_counter() - began


two_ranks = [*BOTH, "mpirun", "-np", "2"]
figures = {"pinned": seconds(["taskset", "-c", "0"], ["taskset", "-c", "1"]), "plain": seconds(BOTH, BOTH)}
figures |= {"in_turn": seconds(two_ranks) + seconds(two_ranks), "side_by_side": seconds(two_ranks, two_ranks)}
ratios = {"plain_ratio": figures["plain"] / figures["pinned"]}
print(json.dumps(figures | ratios | {"ranks_ratio": figures["side_by_side"] / figures["in_turn"]}))
