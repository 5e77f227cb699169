import pytest

from launch.run_directory import RunDirectory, run_path
from launch.train_flags import resolve
from mpi_utils.errors import BadInput


def claim(path, line=""):
    return RunDirectory(path).claim(resolve(line.split()), {})


def test_default_directories_tell_experiments_apart():
    same, other_layout, other = (run_path(resolve(line.split())) for line in ("", "--learners 1", "--gamma 0.5"))
    assert same == other_layout != other


def test_another_experiment_is_refused_with_the_difference(tmp_path):
    claim(tmp_path)
    (tmp_path / "policy.pt").write_text("precious")
    with pytest.raises(BadInput, match="--seed 0 -> 5"):
        claim(tmp_path, "--seed 5")
    assert (tmp_path / "policy.pt").read_text() == "precious"


def test_an_interrupted_runs_files_are_kept(tmp_path):
    for attempt in "12":
        claim(tmp_path)
        (tmp_path / "policy.pt").write_text(attempt)
    assert claim(tmp_path)
    assert [(tmp_path / f"interrupted-{n}" / "policy.pt").read_text() for n in "12"] == ["1", "2"]


def test_two_jobs_cannot_share_a_directory(tmp_path):
    first = RunDirectory(tmp_path)
    first.claim(resolve([]), {})
    with pytest.raises(BadInput, match="another process"):
        claim(tmp_path)


def test_foreign_files_are_left_alone(tmp_path):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(BadInput, match="not a readable run"):
        claim(tmp_path)
    with pytest.raises(BadInput, match="cannot write"):
        claim(tmp_path / "config.json" / "run")
    assert (tmp_path / "config.json").read_text() == "mine"
