import json

import pytest

from commands import launch, python
from runs import TINY, assert_identical, assert_same_experiment, train_here

# Three ranks share neither the 4 episodes of a cycle nor the 32 rows of a batch evenly. Twenty updates move a weight
# by up to 2e-2. The networks are small because Adam turns one ReLU that rounding flips into a whole step.
FLAGS = [*TINY, "--env", "FetchPush", "--warmup-episodes", "2", "--episodes-per-cycle", "4"]


@pytest.fixture(scope="module")
def on_one_rank(tmp_path_factory, alone):
    run = tmp_path_factory.mktemp("one")
    train_here(alone, run, *FLAGS)
    return run


def test_two_ranks_agree_with_one_and_repeat_exactly(tmp_path, on_one_rank, mpi):
    flags = [*FLAGS, "--learners", "all"]
    python("-m", "train_each", tmp_path, json.dumps([("a", flags), ("b", flags)]), ranks=2, mpi=mpi)
    assert_same_experiment(tmp_path / "a", on_one_rank)
    assert_identical(tmp_path / "a", tmp_path / "b")


@pytest.mark.slow
def test_three_ranks_agree_with_one(tmp_path, on_one_rank, mpi):
    launch("train", *FLAGS, "--learners", "all", "--run-dir", tmp_path, ranks=3, mpi=mpi)
    assert_same_experiment(tmp_path, on_one_rank)


@pytest.mark.slow
def test_ranks_that_only_collect_or_have_no_share_change_nothing(tmp_path, on_one_rank):
    launch("train", *FLAGS, "--learners", "2", "--run-dir", tmp_path, ranks=5)
    assert_same_experiment(tmp_path, on_one_rank)


def test_one_rank_collects_while_the_other_learns(tmp_path, on_one_rank):
    launch("train", *FLAGS, "--learners", "1", "--run-dir", tmp_path, ranks=2)
    assert_same_experiment(tmp_path, on_one_rank)
    assert json.loads((tmp_path / "config.json").read_text())["settings"]["overlap"]


def test_another_seed_is_another_experiment(tmp_path, on_one_rank, alone):
    train_here(alone, tmp_path, *FLAGS, "--seed", "1")
    with pytest.raises(AssertionError):
        assert_same_experiment(tmp_path, on_one_rank)
