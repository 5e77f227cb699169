"""What the launcher says that it started, read without MPI."""

import os
from typing import NamedTuple

# The innermost launcher comes first. SLURM_NTASKS is absent: it counts the allocation, where a lone process is fine.
_VARIABLES = (
    ("Open MPI's mpirun", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("a PMI launcher (MPICH's mpirun, or srun --mpi=pmi2)", "PMI_SIZE", "PMI_RANK"),
    ("srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
)


class Launch(NamedTuple):
    launcher: str
    tasks: int
    rank: int


def announced() -> Launch | None:
    for launcher, tasks, rank in _VARIABLES:
        # `srun --pty bash` announces all its tasks to the one shell that a person types in.
        interactive = launcher == "srun" and "SLURM_PTY_PORT" in os.environ
        if os.environ.get(tasks, "").isdecimal() and os.environ.get(rank, "").isdecimal() and not interactive:
            return Launch(launcher, int(os.environ[tasks]), int(os.environ[rank]))
    return None


def cannot_connect(launch: Launch, library: str) -> bool:
    """These pairs abort as MPI starts, with advice that misleads. So they are checked before."""
    plain_srun = launch.launcher == "srun" and "PMIX_RANK" not in os.environ
    mismatched = plain_srun if library == "Open MPI" else library == "MPICH" and launch.launcher.startswith("Open MPI")
    return mismatched and launch.tasks > 1


def lone_copies_message(launch: Launch, library: str) -> str:
    return (
        f"{launch.launcher} started {launch.tasks} processes, but under {library} each believes that it is alone, "
        f"so nothing was written. Start them with {library}'s own mpirun, or with srun --mpi=pmi2 (MPICH) or "
        "srun --mpi=pmix (Open MPI). `python -m launch.doctor` checks the pairing."
    )
