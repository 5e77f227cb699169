import pytest
import torch

from commands import SHORT, launch, metrics

# Three ranks share neither the 4 episodes of a cycle nor the 256 rows of a batch evenly.
FLAGS = ["--env", "FetchPush", *SHORT, "--warmup-episodes", "2", "--episodes-per-cycle", "4", "--batch-size", "256"]


def trained(run, *flags, **options):
    launch("train", *FLAGS, "--run-dir", run, *flags, **options)
    return torch.load(run / "policy.pt", weights_only=True)["state"], metrics(run)[-1]


@pytest.fixture(scope="module")
def on_one_rank(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("one"), ranks=1)


def assert_same_experiment(ours, theirs):
    # Twenty updates move a weight by up to 2e-2.
    torch.testing.assert_close(ours[0], theirs[0], rtol=0, atol=1e-4)
    assert ours[1] | {"wall_seconds": 0} == pytest.approx(theirs[1] | {"wall_seconds": 0}, rel=1e-3)


def test_two_ranks_agree_with_one_and_repeat_exactly(tmp_path, on_one_rank, mpi):
    first, second = (trained(tmp_path / name, "--learners", "all", ranks=2, mpi=mpi) for name in "ab")
    assert_same_experiment(first, on_one_rank)
    torch.testing.assert_close(first[0], second[0], rtol=0, atol=0)


def test_three_ranks_agree_with_one(tmp_path, on_one_rank, mpi):
    assert_same_experiment(trained(tmp_path, "--learners", "all", ranks=3, mpi=mpi), on_one_rank)


def test_ranks_that_only_collect_or_have_no_share_change_nothing(tmp_path, on_one_rank):
    assert_same_experiment(trained(tmp_path, "--learners", "2", ranks=5), on_one_rank)


def test_another_seed_is_another_experiment(tmp_path, on_one_rank):
    with pytest.raises(AssertionError):
        assert_same_experiment(trained(tmp_path, "--seed", "1"), on_one_rank)
