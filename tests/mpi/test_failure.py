import json

import pytest

from commands import TOY, launch


@pytest.mark.parametrize(
    ("quirk", "cause"), [("raises on rank 1", "RuntimeError: the simulator broke"), ("exits on rank 1", "SystemExit")]
)
def test_one_failing_rank_ends_all_and_shows_its_traceback(tmp_path, mpi, quirk, cause):
    flags = ["--env", TOY, "--env-kwargs", json.dumps({"quirk": quirk}), "--run-dir", tmp_path]
    shown = launch("train", *flags, ranks=2, mpi=mpi, status=1, timeout=90)
    assert "rank 1 of 2 failed" in shown.stderr
    assert "toy_tasks.py" in shown.stderr
    assert cause in shown.stderr


def test_bad_input_is_reported_once_and_writes_nothing(tmp_path, mpi):
    shown = launch("train", "--env", "FetchPsh", ranks=3, mpi=mpi, cwd=tmp_path, status=2, timeout=90)
    assert shown.stderr.count("'FetchPush'") == 1
    assert "Traceback" not in shown.stderr
    assert not list(tmp_path.iterdir())


def test_what_only_the_root_finds_ends_all_ranks_alike(tmp_path):
    (tmp_path / "file").touch()
    shown = launch("train", "--run-dir", tmp_path / "file", ranks=2, status=2, timeout=90)
    assert shown.stderr.count("error: cannot write the run directory") == 1


def test_a_missing_library_is_explained():
    shown = launch("train", variables={"MPI4PY_LIBMPI": "/no/such/libmpi.so"}, status=1)
    assert "pip install mpich" in shown.stderr
    assert "Traceback" not in shown.stderr
