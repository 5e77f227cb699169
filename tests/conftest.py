import gc
import os

import pytest
from hypothesis import settings

from commands import DEFAULT_MPI, MPICH, has_gl, lacking, need_programs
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


@pytest.fixture
def one_thread(monkeypatch):
    """For `rl_modules.train`, which makes a world of its own."""
    monkeypatch.setattr("mpi_utils.world.thread_budget", lambda cores, ranks: 1)


@pytest.fixture(scope="session")
def gl():
    if not has_gl():
        lacking("images need OpenGL")


@pytest.fixture(scope="session")
def compiler():
    need_programs(os.environ.get("CC", "cc").split()[0])


def pytest_itemcollected(item):
    """.ci/run first runs everything with nothing installed but MPICH, and then these again with all they can use."""
    on_the_default_mpi = getattr(item, "callspec", None) and item.callspec.params.get("mpi") == "default"
    if on_the_default_mpi or "gl" in item.fixturenames or item.path.parent.name == "cluster":
        item.add_marker(pytest.mark.equipped)
