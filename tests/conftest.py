import gc
import os

import pytest
from hypothesis import settings

from commands import DEFAULT_MPI, MPICH, lacking
from mpi_utils.cores import cap_library_threads

cap_library_threads()
gc.set_threshold(10_000, 20, 100)  # as the commands do
os.environ["WANDB_ERROR_REPORTING"] = "false"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def alone():
    from mpi_utils.world import World

    world = World()
    world.threads = 1  # the other core runs other tests
    return world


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
        lacking("MPICH_PREFIX is not set")
    return MPICH
