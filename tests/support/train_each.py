"""Trains several short runs in one MPI job, to pay for start-up once: train_each.py FOLDER JSON [stand-in]

The JSON lists pairs of a run's name and its flags.
"""

import json
from contextlib import suppress

from launch import train
from launch.cli import entry
from mpi_utils.errors import Paused


def main(world, arguments):
    folder, runs, *card = arguments
    if card == ["stand-in"]:
        import stand_in

        stand_in.plug_in()
    for name, flags in json.loads(runs):
        with suppress(Paused):
            train.main(world, [*flags, "--run-dir", f"{folder}/{name}"])


if __name__ == "__main__":
    entry.run(main)
