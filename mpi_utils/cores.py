"""Thread budgets. This module imports nothing numeric, because the caps only work if set before that."""

import os

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# Products of a few hundred rows do not divide further with profit.
_MOST_THREADS = 4


def cap_library_threads() -> None:
    for variable in _THREAD_VARIABLES:
        os.environ[variable] = "1"


def allowed_cores() -> set[int]:
    """The cores that the scheduler and the launcher let this process use."""
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def thread_budget(node_cores: int, node_ranks: int) -> int:
    """One thread per rank, unless the node has cores to spare that this rank may use."""
    return max(1, min(node_cores // node_ranks, len(allowed_cores()), _MOST_THREADS))
