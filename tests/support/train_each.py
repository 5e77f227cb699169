"""Trains several short runs in one MPI job, to pay for start-up once: train_each.py FOLDER JSON."""

import json

from launch import entry, train


def main(world, arguments):
    folder, runs = arguments
    for name, flags in json.loads(runs).items():
        train.main(world, [*flags, "--run-dir", f"{folder}/{name}"])


if __name__ == "__main__":
    entry.run(main)
