import os

import pytest
from hypothesis import settings

from commands import DEFAULT_MPI, MPICH
from mpi_utils.cores import cap_library_threads

cap_library_threads()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def alone():
    from mpi_utils.world import World

    return World()


@pytest.fixture(scope="session")
def push():
    from rl_modules.envs.task import Task

    return Task("FetchPush")


@pytest.fixture(params=["default", "mpich"])
def mpi(request):
    """The MPI on the PATH, and the MPICH that .ci/run installs beside it."""
    if request.param == "default":
        return DEFAULT_MPI
    if MPICH is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("MPICH_PREFIX is not set; see .ci/run")
    return MPICH
