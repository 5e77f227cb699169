"""Trains several short runs in one MPI job, to pay for start-up once: train_each.py FOLDER JSON."""

import json
from contextlib import suppress

from launch import train
from launch.cli import entry
from mpi_utils.errors import Paused


def main(world, arguments):
    folder, runs = arguments
    for name, flags in json.loads(runs).items():
        with suppress(Paused):
            train.main(world, [*flags, "--run-dir", f"{folder}/{name}"])


if __name__ == "__main__":
    entry.run(main)
