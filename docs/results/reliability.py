"""How soon an exception on one rank ends a job, and whether memory stays flat once replay is full. Prints JSON."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRAIN = ["mpirun", "-np", "2", sys.executable, "-m", "launch.train", "--video=false", "--n-test-rollouts=2"]
FAILS = """
import time, gymnasium, gymnasium_robotics, os
from gymnasium_robotics.envs.fetch.reach import MujocoFetchReachEnv

class Fails(MujocoFetchReachEnv):
    steps = 0
    def step(self, action):
        Fails.steps += 1
        if Fails.steps > 1000 and "1" in (os.environ.get("OMPI_COMM_WORLD_RANK"), os.environ.get("PMI_RANK")):
            raise RuntimeError(f"at {time.time()} ")
        return super().step(action)

gymnasium.register("Fails-v0", Fails, max_episode_steps=50)
"""


def resident_megabytes(folder: str) -> list[int]:
    ranks = subprocess.check_output(
        ["pgrep", "-f", f"^[^ ]*python[^ ]* -m launch.train .*{folder}$"], text=True
    ).split()
    return [
        int(Path(f"/proc/{rank}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 10**6 for rank in ranks
    ]


with tempfile.TemporaryDirectory() as folder:
    Path(folder, "fails.py").write_text(FAILS)
    errors = subprocess.run([*TRAIN, "--env=fails:Fails-v0"], cwd=folder, capture_output=True, text=True).stderr
    raised = float(errors.split("RuntimeError: at ")[1].split()[0])
    figures: dict[str, object] = {"seconds_to_end": time.time() - raised}

    flags = "--env FetchPush --buffer-size 5000 --n-cycles 5 --n-epochs 31"
    with subprocess.Popen(
        [*TRAIN, *flags.split(), "--save-dir", folder], cwd=folder, stdout=subprocess.PIPE, text=True
    ) as job:
        for epoch, _ in enumerate((line for line in job.stdout if line.startswith("epoch")), 1):
            if epoch in (5, 30):  # when replay is first full, and when it has been filled six times
                figures["first_mb" if epoch == 5 else "last_mb"] = dict(enumerate(resident_megabytes(folder)))
    print(json.dumps(figures))
