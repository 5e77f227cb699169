"""Memory and start-up of eight ranks on synthetic FetchPush data, as JSON: memory.py native|gofar EPISODES"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from her_modules.episodes import COLUMNS, Episodes, Sizes
from offline_data import formats, native
from offline_data.formats import gofar

SIZES, STEPS, BLOCK = Sizes(25, 3, 4), 50, 400


def synthesise(folder: Path, episodes: int) -> None:
    rng, rows = np.random.default_rng(0), BLOCK * (STEPS + 1)
    columns = {name: rng.random((rows, SIZES.of(name)), np.float32) for name in COLUMNS}
    block = Episodes.packed(columns, np.full(BLOCK, STEPS), np.zeros(BLOCK))
    native.write(folder, [block] * (episodes // BLOCK), episodes * (STEPS + 1), SIZES, {})


def pss_megabytes(run: Path) -> tuple[float, float]:
    """Proportional set size summed over the run's ranks: of mapped .npy files, and of everything."""
    data = total = 0
    for rank in subprocess.check_output(
        ["pgrep", "-f", f"^[^ ]*python[^ ]* -m launch.train .*{run}$"], text=True
    ).split():
        for line in Path(f"/proc/{rank}/smaps").read_text().splitlines():
            name, value = line.split()[:2]
            if not name.endswith(":"):
                is_data = ".npy" in line
            elif name == "Pss:":
                total += int(value)
                data += int(value) * is_data
    return data * 1024 / 1e6, total * 1024 / 1e6


def measure(dataset: Path, run: Path) -> tuple[float, float, float]:
    flags = "--method gofar --env FetchPush --learners all --n-epochs 1000 --n-cycles 1 --n-test-rollouts 8"
    command = ["mpirun", "-np", "8", sys.executable, "-m", "launch.train", *flags.split()]
    began = time.perf_counter()
    with subprocess.Popen([*command, "--dataset", dataset, "--run-dir", run], stdout=subprocess.PIPE) as job:
        next(line for line in job.stdout if line.startswith(b"task"))
        start_up = time.perf_counter() - began
        next(line for line in job.stdout if line.startswith(b"epoch"))
        sizes = pss_megabytes(run)
        job.terminate()
    return start_up, *sizes


with tempfile.TemporaryDirectory() as scratch:
    dataset = Path(scratch) / "data"
    synthesise(dataset, int(sys.argv[2]))
    megabytes = sum(file.stat().st_size for file in dataset.iterdir()) / 1e6
    if sys.argv[1] == "gofar":
        gofar.write(formats.read(dataset), dataset := dataset.with_suffix(".pkl"))
    figures = (megabytes, *measure(dataset, Path(scratch) / "run"))
    print(json.dumps(dict(zip(("array_mb", "start_up_seconds", "data_pss_mb", "total_pss_mb"), figures, strict=True))))
