"""Kills commands with SIGKILL at random moments, lets them finish, and compares them with unbroken ones. Prints JSON.

kills.py [CASE...] runs these numbers of CASES, by default all, with an equal share of 200 kills each.
A kill counts only if the command has begun to write and has not finished.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

SMALL = "--n-cycles 3 --n-batches 8 --hidden-size 32 --batch-size 64 --n-test-rollouts 2 --video false --curve false"
ONLINE = f"{SMALL} --env puck:Puck-v0 --n-epochs 25 --warmup-episodes 5"
OFFLINE = f"{SMALL} --env puck:Puck-v0 --n-epochs 40 --dataset DATA"
GENERATE = "generate --env puck:Puck-v0 --policy random --episodes 9000 --out out"
# Ranks, and the command.
CASES = [
    (1, f"train {ONLINE} --run-dir out"),
    (2, f"train {ONLINE} --run-dir out --method sac --use-per true"),
    (3, f"train {ONLINE} --run-dir out --method td3 --learners all"),
    (1, f"train {OFFLINE} --run-dir out --method gofar"),
    (2, f"train {OFFLINE} --run-dir out --method wgcsl"),
    (1, f"train {SMALL} --run-dir out --method ecrl --env PushCubes-v0 --n-epochs 6 --warmup-episodes 5"),
    (1, f"train {SMALL} --run-dir out --method outpace --env PointUMaze-v0 --n-epochs 3 --pictures false"),
    (1, f"train {SMALL} --run-dir out --method disk --env GatedPoint-v0 --skills 3 --pictures false"),
    (1, GENERATE),
    (2, GENERATE),
    (1, f"sweep --methods ddpg --seeds 1 2 --np 1 --out out --envs puck:Puck-v0 -- {SMALL} --n-epochs 15"),
]
ROOT = Path(__file__).resolve().parents[2]
VARIABLES = os.environ | {"PYTHONPATH": f"{ROOT}:{ROOT / 'docs' / 'examples'}", "OMP_NUM_THREADS": "1"}


def start(ranks: int, command: str, folder: Path) -> subprocess.Popen[bytes]:
    folder.mkdir(exist_ok=True)
    launcher, (name, *flags) = ["mpirun", "-np", str(ranks)] * (ranks > 1), command.split()
    line = [*launcher, sys.executable, "-m", f"launch.{name}", *flags]
    return subprocess.Popen(line, cwd=folder, env=VARIABLES, stdout=subprocess.DEVNULL)


def kill_all_in(folder: Path) -> None:
    """As the loss of a node does. Ranks and a sweep's runs have process groups of their own."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink() == folder:
                os.kill(int(process.name), 9)


def last_write(folder: Path) -> int:
    with suppress(FileNotFoundError):  # renamed as we looked
        return max((path.stat().st_mtime_ns for path in folder.rglob("*")), default=0)
    return time.time_ns()


def contents(folder: Path) -> dict[str, object]:
    """All weights, datasets and logs, less the clock."""
    found: dict[str, object] = {}
    for path in sorted(folder.rglob("*")):
        name = str(path.relative_to(folder))
        if path.suffix == ".pt":
            found[name] = {key: value.numpy().tobytes() for key, value in torch.load(path)["state"].items()}
        elif path.suffix == ".npy":
            found[name] = np.load(path).tobytes()
        elif path.name == "metrics.jsonl":
            found[name] = [json.loads(line) | {"wall_seconds": 0} for line in path.read_text().splitlines()]
    return found


def run_case(scratch: Path, number: int, wanted: int) -> tuple[int, int, int]:
    """The kills, the runs that they fell on, and the runs that ended differently."""
    ranks, command = CASES[number]
    command, unbroken = command.replace("DATA", str(scratch / "data" / "out")), scratch / f"{number}"
    if start(ranks, command, unbroken).wait() or not contents(unbroken):
        raise SystemExit(f"{command} failed")
    rng, kills, runs, different = random.Random(number), 0, 0, 0
    while kills < wanted:
        folder, runs, status = scratch / f"{number}-{runs}", runs + 1, None
        while status != 0:
            before, process = last_write(folder), start(ranks, command, folder)
            while process.poll() is None and last_write(folder) == before:
                time.sleep(0.02)
            try:
                status = process.wait(rng.uniform(0, 0.8) if kills < wanted else None)
            except subprocess.TimeoutExpired:
                kill_all_in(folder)
                process.wait()
                kills += 1
            if status:
                raise SystemExit(f"{command} failed after a kill")
        different += contents(folder) != contents(unbroken)
    print(f"{ranks} rank(s), {command}: {kills} kills, {different} of {runs} run(s) differ", flush=True)
    return kills, runs, different


with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(2) as pool:
    each, scratch = -(-200 // len(CASES)), Path(name).resolve()
    start(1, GENERATE.replace("9000", "100"), scratch / "data").wait()
    totals = np.sum(
        list(pool.map(lambda number: run_case(scratch, number, each), map(int, sys.argv[1:] or range(len(CASES))))), 0
    )
    print(json.dumps(dict(zip(("kills", "runs", "runs_that_differ"), totals.tolist(), strict=True))))
