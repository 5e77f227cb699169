import shutil

import numpy as np
import pytest

from commands import FIXTURES, metrics
from launch.cli.train_flags import resolve
from mpi_utils.errors import BadInput
from rl_modules.run.directory import RunDirectory, run_path
from runs import assert_identical, train_here


def test_default_directories_tell_experiments_apart():
    lines = ("", "--learners 1 --n-epochs 99", "--gamma 0.5")
    same, other_layout_and_budget, other = (run_path(resolve(line.split())) for line in lines)
    assert same == other_layout_and_budget != other


@pytest.mark.parametrize(("flag", "change"), [("--seed=5", "--seed 0 -> 5"), ("--n-epochs=1", "--n-epochs 2 -> 1")])
def test_another_experiment_is_refused_with_the_difference(tmp_path, alone, flag, change):
    train_here(alone, tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(BadInput, match=change):
        train_here(alone, tmp_path, flag)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_a_larger_budget_extends_a_finished_run(tmp_path, alone):
    train_here(alone, tmp_path / "unbroken", "--n-epochs", 4)
    for flags, epochs in ((["--stop-at-success", 0], 1), ([], 2), (["--n-epochs", 4], 4)):
        train_here(alone, tmp_path / "extended", *flags)
        assert len(metrics(tmp_path / "extended")) == epochs
    assert_identical(tmp_path / "extended", tmp_path / "unbroken")


def test_data_may_move_but_not_change(tmp_path, alone):
    def on_data(path, epochs):
        train_here(alone, tmp_path / "run", "--env", "FetchReach", "--dataset", path, "--n-epochs", epochs)

    on_data(FIXTURES / "dataset-v1", 1)
    copy = shutil.copytree(FIXTURES / "dataset-v1", tmp_path / "copy")
    on_data(copy, 2)
    np.save(copy / "action.npy", -np.load(copy / "action.npy"))
    with pytest.raises(BadInput, match="the data, its shares or the encoder differ"):
        on_data(copy, 3)
    assert len(metrics(tmp_path / "run")) == 2


def test_two_jobs_cannot_share_a_directory(tmp_path, alone):
    first = RunDirectory(resolve(["--run-dir", str(tmp_path)]))
    first.claim()
    with pytest.raises(BadInput, match="another process"):
        train_here(alone, tmp_path)


def test_a_policy_without_a_checkpoint_is_never_overwritten(tmp_path, alone):
    train_here(alone, tmp_path)
    shutil.rmtree(tmp_path / "checkpoint")
    with pytest.raises(BadInput, match="no checkpoint to go on from"):
        train_here(alone, tmp_path, "--n-epochs", 3)
    assert len(metrics(tmp_path)) == 2


def test_foreign_files_are_left_alone(tmp_path, alone):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(BadInput, match="not a readable run"):
        train_here(alone, tmp_path)
    with pytest.raises(BadInput, match="cannot write"):
        train_here(alone, tmp_path / "config.json" / "run")
    assert (tmp_path / "config.json").read_text() == "mine"


def test_two_spellings_of_a_datasets_path_name_one_run():
    paths = {run_path(resolve(["--method", "gofar", "--dataset", path])) for path in ("d:1", "d/:1", "./d:1")}
    assert len(paths) == 1
