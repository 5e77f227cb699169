"""Runs commands as a user would, always with a time-out."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
TOY = "toy_tasks:Point-v0"
SHORT = ["--n-epochs", "2", "--n-cycles", "2", "--n-batches", "5", "--n-test-rollouts", "3"]
SHORT += ["--video", "false", "--curve", "false"]

ENVIRONMENT = os.environ | {
    # A cluster's modules supply their packages by this variable.
    "PYTHONPATH": ":".join(filter(None, [str(ROOT), str(ROOT / "tests" / "support"), os.environ.get("PYTHONPATH")])),
    "CUDA_VISIBLE_DEVICES": "",  # tests/gpu asks for its own
    # Tests run side by side, so nothing may spin on a core.
    "OMP_WAIT_POLICY": "passive",
    "OMP_NUM_THREADS": "1",  # as in the tests' own process, since more threads round differently
    "MPI_GCRL_OWN_THREADS": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}

# For a test whose second MPI would add much time and little else.
slow_under_mpich = pytest.mark.parametrize(
    "mpi", ["default", pytest.param("mpich", marks=pytest.mark.slow)], indirect=True
)


class Mpi(NamedTuple):
    mpirun: str
    variables: dict


DEFAULT_MPI = Mpi("mpirun", {})
_prefix = os.environ.get("MPICH_PREFIX")
MPICH = Mpi(f"{_prefix}/bin/mpirun", {"MPI4PY_LIBMPI": f"{_prefix}/lib/libmpi.so.12"}) if _prefix else None


def start(*arguments, ranks=None, mpi=DEFAULT_MPI, cwd=None, variables=None, output=subprocess.PIPE, stdout=None):
    launcher = [mpi.mpirun, "-np", str(ranks)] if ranks else []
    return subprocess.Popen(
        [*launcher, sys.executable, *map(str, arguments)],
        env=ENVIRONMENT | mpi.variables | (variables or {}),
        cwd=cwd,
        text=True,
        stdin=subprocess.DEVNULL,
        stdout=stdout or output,
        stderr=output,
    )


def python(*arguments, status=0, timeout=180, **options):
    with start(*arguments, **options) as process:
        try:
            out, err = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            process.terminate()  # mpirun passes this on to its ranks, which it could not do if killed
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()
            raise
    assert process.returncode == status, f"{out}\n{err}"
    return subprocess.CompletedProcess(arguments, process.returncode, out, err)


def launch(command, *arguments, **options):
    return python("-m", f"launch.{command}", *arguments, **options)


def metrics(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def wait_for(condition, seconds=120, every=0.005):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(every)
    return outcome


def lacking(what):
    """A test that needs more than `make test` installs is skipped, unless .ci/run says that all is there."""
    (pytest.fail if os.environ.get("ALL_INSTALLED") else pytest.skip)(f"{what}; see .ci/run")


def need_programs(*names):
    for name in names:
        if not shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin"):
            lacking(f"{name} is not installed")


@cache
def has_gl():
    script = "from rl_modules.envs.gl import make_current; make_current()"
    with start("-c", script, output=subprocess.DEVNULL) as process:
        return process.wait(120) == 0
