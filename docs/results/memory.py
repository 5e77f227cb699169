"""Memory and start-up of eight ranks against dataset size, on synthetic FetchPush data. Linux only; prints CSV."""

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


def pss_megabytes(launcher: int) -> tuple[float, float]:
    """Proportional set size summed over the launcher's children: of mapped .npy files, and of everything."""
    data = total = 0
    for rank in subprocess.check_output(["pgrep", "-P", str(launcher)], text=True).split():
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
        sizes = pss_megabytes(job.pid)
        job.terminate()
    return start_up, *sizes


print("format,episodes,array_mb,start_up_seconds,data_pss_mb,total_pss_mb")
for format, episodes in (("native", 400), ("native", 40_000), ("native", 400_000), ("gofar", 40_000)):
    with tempfile.TemporaryDirectory() as scratch:
        dataset = Path(scratch) / "data"
        synthesise(dataset, episodes)
        megabytes = sum(file.stat().st_size for file in dataset.iterdir()) / 1e6
        if format == "gofar":
            gofar.write(formats.read(dataset), dataset := dataset.with_suffix(".pkl"))
        figures = (megabytes, *measure(dataset, Path(scratch) / "run"))
        print(format, episodes, *(f"{figure:.0f}" for figure in figures), sep=",", flush=True)
