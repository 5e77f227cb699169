"""Thread budgets. This module imports nothing numeric, because the caps only work if set before that."""

import os
import re

from mpi_utils.limits import cpu_quota

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# Products of a few hundred rows do not divide further with profit.
_MOST_THREADS = 4


# Keeps the user's OMP_NUM_THREADS, which the caps replace.
_CAPPED = "MPI_GCRL_OWN_THREADS"


def cap_library_threads() -> None:
    os.environ.setdefault(_CAPPED, os.environ.get("OMP_NUM_THREADS", ""))
    # A waiting thread would otherwise spin for milliseconds, on a core that another run may need.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    for variable in _THREAD_VARIABLES:
        os.environ[variable] = "1"


def allowed_cores() -> set[int]:
    """The cores that the scheduler and the launcher let this process use."""
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def undo_default_binding() -> None:
    """Unless told otherwise, Open MPI 4 binds one or two ranks to the first cores, and those of the next job too."""
    variables = os.environ
    chosen = any(re.match("OMPI_MCA_(hwloc_base_|rmaps_base_mapping|.*rank_?file)", name) for name in variables)
    if (
        "OMPI_MCA_orte_bound_at_launch" in variables
        and variables.get("OMPI_COMM_WORLD_SIZE") in ("1", "2")
        and not chosen
    ):
        os.sched_setaffinity(0, os.sched_getaffinity(os.getppid()))


def thread_budget(node_cores: int, node_ranks: int) -> int:
    """The user's OMP_NUM_THREADS. Otherwise one thread per rank, unless the node has cores to spare for this rank."""
    asked = os.environ.get(_CAPPED, os.environ.get("OMP_NUM_THREADS", ""))
    if asked.isdecimal() and int(asked):
        return int(asked)
    return max(1, min(int(min(node_cores, cpu_quota())) // node_ranks, len(allowed_cores()), _MOST_THREADS))
