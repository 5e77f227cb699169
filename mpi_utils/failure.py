"""Runs a command so that a failure on any rank ends all of them, with its cause shown."""

import os
import sys
import time
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from mpi_utils.errors import BadInput, one_line

if TYPE_CHECKING:
    from mpi4py import MPI

    from mpi_utils.world import World

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
# How long a rank with bad input waits to learn whether all the others have it too.
_AGREEMENT_SECONDS = 8.0


def run_on_all_ranks(command: Callable[["World"], None]) -> int:
    """Starts MPI, runs the command and returns the exit status."""
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        _say(
            f"error: no MPI library could be loaded ({one_line(error)}). Load your cluster's MPI module, "
            "install one (apt install openmpi-bin), or run: pip install mpich"
        )
        return FAILED
    from mpi_utils.world import World

    # Its own communicator, so that it cannot be mistaken for a collective that healthy ranks are in.
    mishaps = MPI.COMM_WORLD.Dup()
    try:
        command(World())
    except BadInput as error:
        return _refuse(mishaps, error)
    except KeyboardInterrupt:
        return _abort(mishaps, INTERRUPTED, "interrupted" if mishaps.Get_rank() == 0 else "")
    except BaseException:  # SystemExit too: a rank that leaves quietly would hang the others
        where = f"rank {mishaps.Get_rank()} of {mishaps.Get_size()} failed:"
        return _abort(mishaps, FAILED, f"{where}\n{traceback.format_exc().rstrip()}")
    return 0


def _refuse(comm: "MPI.Intracomm", error: BadInput) -> int:
    from mpi_utils.group import wait_asleep

    if not wait_asleep(comm.Ibarrier(), _AGREEMENT_SECONDS):
        return _abort(comm, BAD_INPUT, f"error (rank {comm.Get_rank()}): {error}")
    if comm.Get_rank() == 0:
        _say(f"error: {error}")
    # The launcher kills the job at the first non-zero exit, so nobody leaves before the message is out.
    wait_asleep(comm.Ibarrier())
    return BAD_INPUT


def _abort(comm: "MPI.Intracomm", status: int, message: str) -> int:
    if message:
        _say(message)
    if comm.Get_size() > 1:
        _end_job(status)
    return status


def _end_job(status: int) -> NoReturn:
    from mpi4py import MPI

    time.sleep(0.3)  # MPICH's launcher drops output that is still in the pipe
    MPI.COMM_WORLD.Abort(status)
    os._exit(status)


def _say(message: str) -> None:
    sys.stdout.flush()
    sys.stderr.write(message + "\n")  # one write, so that ranks do not interleave
    sys.stderr.flush()
