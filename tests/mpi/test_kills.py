import pytest

from commands import TOY, python
from launch import generate
from runs import TINY, assert_identical, train_here

LONG = ["--n-epochs", "60", "--n-cycles", "3", "--n-batches", "6", "--n-test-rollouts", "1"]
ONLINE = ["--warmup-episodes", "5", "--buffer-size", "600"]
GOFAR = ["--method", "gofar", "--dataset", "data", "--disc-iter", "1"]


@pytest.mark.parametrize("flags", [ONLINE, pytest.param(GOFAR, marks=pytest.mark.slow)], ids=["ddpg", "gofar"])
def test_twenty_kills_change_nothing(tmp_path, flags, alone, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generate.main(alone, ["--env", TOY, "--policy", "random", "--episodes", "20", "--out", "data"])
    train_here(alone, tmp_path / "unbroken", *LONG, *flags)
    # Open MPI would otherwise start a daemon for each attempt.
    variables = {"OMPI_MCA_ess_singleton_isolated": "1"}
    shown = python("-m", "kill_repeatedly", tmp_path / "killed", *TINY, *LONG, *flags, variables=variables)
    assert int(shown.stdout) > 0, "no kill met a save"
    assert "warning" not in shown.stderr
    assert_identical(tmp_path / "killed", tmp_path / "unbroken")
