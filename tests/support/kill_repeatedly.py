"""Kills a one-rank run with SIGKILL at seeded moments, then lets it finish: kill_repeatedly.py KILLS RUN FLAGS...

Each attempt is forked from a process that has done the slow imports, and starts MPI itself. Prints how many kills
left a half-written checkpoint file.
"""

import os
import random
import signal
import sys
import time
from pathlib import Path

from launch import train
from launch.cli import entry


def attempt():
    if not (child := os.fork()):
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        entry.run(train.main, pauses=True)
    return child


def changes(run):
    try:
        return {path: path.stat().st_mtime_ns for path in run.glob("checkpoint/*/.*.part")}
    except FileNotFoundError:  # renamed as we looked
        return None


def stamp(path):
    return path.stat().st_mtime_ns if path.exists() else None


def main():
    from mpi_utils.cores import cap_library_threads

    cap_library_threads()
    import rl_modules.run.trainer  # noqa: F401

    kills, run, rng, during_saves = int(sys.argv[1]), Path(sys.argv[2]), random.Random(0), 0
    sys.argv[1:3] = ["--run-dir", str(run)]
    for kill in range(kills):
        config, parts, child = stamp(run / "config.json"), changes(run), attempt()
        while stamp(run / "config.json") == config:
            assert os.waitpid(child, os.WNOHANG) == (0, 0), "the run ended before it could be killed"
            time.sleep(0.002)
        time.sleep(rng.uniform(0, 0.08))
        while kill % 2 and (not (now := changes(run)) or now == parts):  # every other kill waits for a save
            assert os.waitpid(child, os.WNOHANG) == (0, 0), "the run ended before it could be killed"
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        during_saves += changes(run) not in ({}, parts)
    assert os.waitpid(attempt(), 0)[1] == 0
    print(during_saves)


if __name__ == "__main__":
    main()
