import pytest

from commands import TOY, launch, metrics
from launch import sweep
from mpi_utils.errors import BadInput
from runs import TINY


def test_a_local_sweep_goes_past_a_failure_and_skips_what_is_finished(tmp_path):
    flags = ["--envs", TOY, "--methods", "gcsl", "ddpg", "--seeds", 3, "--np", 2, "--out", tmp_path, "--", *TINY[2:]]
    shown = launch("sweep", *flags, cwd=tmp_path, status=1)  # gcsl has no data
    assert "1 of 2 run(s) failed" in shown.stderr
    assert len(metrics(tmp_path / "toy_tasks_Point-v0" / "ddpg" / "seed3")) == 2
    again = launch("sweep", "--dry-run", *flags).stdout
    assert "1 already finished" in again
    assert "--method=ddpg" not in again


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--methods ddpg gofr", "'gofar'"),
        ("--methods ddpg gcsl -- --gamma 0.9", "no meaning for offline --method gcsl"),
        ("-- --run_dir=x", "the sweep sets"),
        ("--seeds " + " ".join(map(str, range(1001))), "the most is 1,000"),
    ],
    ids=["method", "flag", "own flag", "size"],
)
def test_a_mistake_shows_before_anything_runs(tmp_path, line, message):
    with pytest.raises(BadInput, match=message):
        sweep.main(["--out", str(tmp_path), *line.split()])
    assert not list(tmp_path.iterdir())
