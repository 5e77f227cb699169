"""What every command does first. Import nothing numeric before `run` is called."""

import os
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from mpi_utils.cores import cap_library_threads
from mpi_utils.failure import run_on_all_ranks

if TYPE_CHECKING:
    from mpi_utils.world import World

STARTED = time.perf_counter()
# The renderer runs in a child process, and gets the user's choice back.
CHOSEN_GL = os.environ.get("MUJOCO_GL")


class HelpShown(Exception):
    """Carries the text of `--help`, so that one rank prints it."""


def run(command: Callable[["World", list[str]], None]) -> NoReturn:
    cap_library_threads()
    # Importing mujoco loads the GL library that this names, and fails where there is none.
    os.environ["MUJOCO_GL"] = "disable"

    def with_arguments(world: "World") -> None:
        try:
            command(world, sys.argv[1:])
        except HelpShown as shown:
            if world.is_root:
                print(shown)

    sys.exit(run_on_all_ranks(with_arguments))
