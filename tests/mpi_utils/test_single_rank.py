import os

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from commands import python
from mpi_utils import cores, devices
from mpi_utils.atomic import lock, replacing
from mpi_utils.devices import gpu_index
from mpi_utils.errors import BadInput
from mpi_utils.flat import FlatParameters
from mpi_utils.launcher import announced
from mpi_utils.normalizer import Normalizer
from mpi_utils.streams import share, stream, uniform_rows
from mpi_utils.world import Seat


@given(st.integers(0, 300), st.integers(1, 20))
def test_shares_cover_everything_once_and_evenly(total, parts):
    shares = [share(total, part, parts) for part in range(parts)]
    assert [item for own in shares for item in own] == list(range(total))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_neighbouring_seeds_share_no_stream():
    firsts = {stream(seed, purpose, index).random() for seed in range(5) for purpose in "ab" for index in range(5)}
    assert len(firsts) == 50
    assert stream(1, "a", 2).random() in firsts


def test_the_normalizer_is_exact_far_from_zero(alone):
    rows = (1000 + 0.01 * np.random.default_rng(0).standard_normal((5000, 3))).astype(np.float32)
    normalizer = Normalizer({"x": 3, "unseen": 1})
    for chunk in np.split(rows, [1, 1, 700]):
        normalizer.merge(alone, [{"x": chunk}])
    np.testing.assert_allclose(normalizer.moments("x"), (rows.mean(0, float), rows.std(0, float)), rtol=1e-9)
    np.testing.assert_array_equal(normalizer.moments("unseen"), [[0], [0]])


def test_parameters_become_views_of_the_flat_vector():
    first, second = torch.nn.Linear(2, 3), torch.nn.Linear(3, 1)
    before = first.weight.detach().clone()
    flat = FlatParameters([first, second])
    flat.values[flat.span(second)] = 7
    assert torch.equal(first.weight, before)
    assert (second.weight == 7).all()


@pytest.mark.parametrize(("ranks", "allowed", "threads"), [(8, 8, 1), (16, 8, 1), (4, 8, 2), (2, 1, 1), (1, 8, 4)])
def test_threads_use_spare_cores_only(monkeypatch, ranks, allowed, threads):
    monkeypatch.setattr(cores, "allowed_cores", lambda: set(range(allowed)))
    assert cores.thread_budget(8, ranks) == threads


def test_learners_get_a_core_each(alone):
    world = alone.alone()
    world.seats, world.size = [Seat(node, rank, 2) for node in "ab" for rank in range(3)], 6
    assert world.learner_ranks("auto", 1024) == [0, 1, 3, 4]
    assert world.learner_ranks("auto", 128) == [0, 1]
    assert world.learner_ranks("all", 128) == list(range(6))
    with pytest.raises(BadInput, match="from 1 to the 6"):
        world.learner_ranks("7", 128)


def test_overlap_splits_the_cores_between_learners_and_collectors(alone):
    world = alone.alone()
    world.seats, world.size = [Seat(node, rank, 2) for node in "ab" for rank in range(3)], 6
    assert world.learner_ranks("auto", 1024, overlap=True) == [0, 1]
    assert world.collector_ranks([0, 1]) == [3, 4]
    assert world.collector_ranks([0, 1, 3, 4]) == [0, 1, 3, 4]


@pytest.mark.parametrize(("wanted", "learners"), [("auto", [0, 1, 3]), ("4", [0, 1, 2, 3])])
def test_each_gpu_gets_one_learner_first(alone, wanted, learners):
    world = alone.alone()
    world.seats, world.size = [Seat(node, rank, 8) for node in "ab" for rank in range(3)], 6
    cards = {"a": ["GPU-1", "GPU-2"], "b": ["GPU-3"]}
    gpus = [cards[node][gpu_index("cuda", rank, len(cards[node]))] for node, rank, _ in world.seats]
    assert world.learner_ranks(wanted, 4096, gpus) == learners
    assert world.learner_ranks("auto", 256, gpus) == [0]
    assert world.learner_ranks("auto", 8192, list("abcdef"), overlap=True) == [0, 1, 2]
    with pytest.raises(BadInput, match="need a GPU each"):
        world.learner_ranks("all", 128, [*gpus[:3], None, None, None])


@pytest.mark.parametrize(
    ("variables", "tasks"),
    [
        ({"SLURM_NTASKS": "8", "SLURM_PROCID": "0"}, None),  # a batch script's own process
        ({"SLURM_STEP_NUM_TASKS": "8", "SLURM_PROCID": "0"}, 8),
        ({"SLURM_STEP_NUM_TASKS": "8", "SLURM_PROCID": "0", "SLURM_PTY_PORT": "1"}, None),
        ({"SLURM_STEP_NUM_TASKS": "8", "SLURM_PROCID": "0", "PMI_SIZE": "1", "PMI_RANK": "0"}, 1),
    ],
)
def test_a_lone_process_in_a_large_allocation_is_legitimate(monkeypatch, variables, tasks):
    monkeypatch.setattr(os, "environ", variables)
    launch = announced()
    assert (launch and launch.tasks) == tasks


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def fail_halfway():
        with replacing(tmp_path / "file") as file:
            file.write(b"new")
            raise OSError("disk full")

    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        fail_halfway()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_file_system_without_flock_is_locked_with_lockf(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError(524, "Unknown error")

    monkeypatch.setattr("fcntl.flock", refuse)
    other = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'ab'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    with lock(tmp_path / "lock", "taken"):
        assert "BlockingIOError" in python("-c", other, tmp_path / "lock", status=1).stderr


def test_a_slice_of_draws_is_that_of_the_whole_batch():
    whole = stream(3, "agent", 7).random((50, 9))
    for rows in (range(50), range(13, 31), range(49, 50)):
        np.testing.assert_array_equal(uniform_rows(3, "agent", 7, rows, 9), whole[rows])


def test_a_card_that_cannot_compute_gives_way_to_the_cpu_unless_it_was_asked_for(alone, monkeypatch):
    monkeypatch.setattr(devices, "visible_gpus", lambda: ["GPU-1"])
    monkeypatch.setattr(devices, "gpu", lambda index: torch.device("meta"))  # which has no values to read
    notes = []
    assert devices.choose_device("auto", alone, notes.append) == (torch.device("cpu"), [])
    assert notes[0].startswith("the GPU of rank 0 cannot compute (")
    assert notes[0].endswith("so updates run on the CPU")
    with pytest.raises(BadInput, match="cannot compute"):
        devices.choose_device("cuda", alone)
