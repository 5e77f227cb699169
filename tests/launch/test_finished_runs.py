"""A run counts as finished only while its files are whole and its own."""

import shutil
from contextlib import suppress

import numpy as np
import pytest

from commands import FIXTURES, TOY, metrics
from launch import generate, report
from launch.cli.train_flags import resolve, resolve_run
from mpi_utils import cores, limits
from mpi_utils.errors import BadInput, Paused
from rl_modules import load_policy
from runs import assert_identical, train_here, without_checksums


@pytest.fixture(scope="module")
def finished(tmp_path_factory, alone):
    train_here(alone, folder := tmp_path_factory.mktemp("finished"))
    return folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.mark.parametrize("name", ["policy.pt", "metrics.jsonl"])
def test_a_cut_file_is_written_again_from_the_checkpoint(run, finished, alone, capsys, name):
    (run / name).write_bytes((run / name).read_bytes()[:-200])
    train_here(alone, run)
    assert "written again" in capsys.readouterr().out
    assert_identical(run, finished)


def test_a_run_that_has_lost_its_checkpoint_and_policies_is_not_begun_again(run, alone):
    shutil.rmtree(run / "checkpoint")
    for file in run.glob("*.pt"):
        file.unlink()
    with pytest.raises(BadInput, match="no checkpoint"):
        train_here(alone, run, "--n-epochs", 3)
    assert len(metrics(run)) == 2


def test_another_runs_checkpoint_is_refused(run, tmp_path, alone):
    train_here(alone, tmp_path / "other", "--seed", 1)
    shutil.copytree(tmp_path / "other" / "checkpoint", run / "checkpoint", dirs_exist_ok=True)
    with pytest.raises(BadInput, match="another run's"):
        train_here(alone, run, "--n-epochs", 3)


def test_a_finished_run_whose_data_has_changed_is_refused(tmp_path, alone):
    generate.main(alone, ["--env", TOY, "--policy", "random", "--episodes", "3", "--out", str(tmp_path / "data")])
    flags = ["--method", "gcsl", "--dataset", tmp_path / "data"]
    train_here(alone, tmp_path / "run", *flags)
    np.save(tmp_path / "data" / "action.npy", np.load(tmp_path / "data" / "action.npy") / 2)
    without_checksums(tmp_path / "data")
    with pytest.raises(BadInput, match="differ from what"):
        train_here(alone, tmp_path / "run", *flags)


def test_no_flipped_bit_changes_what_a_policy_does(tmp_path):
    whole, weights, rng = (
        (FIXTURES / "policy-v1.pt").read_bytes(),
        load_policy(FIXTURES / "policy-v1.pt").state_dict(),
        np.random.default_rng(0),
    )
    for at in rng.integers(len(whole), size=100):
        (tmp_path / "policy.pt").write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        with suppress(BadInput):  # a bit of the archive's padding does no harm
            assert all(tensor.equal(weights[name]) for name, tensor in load_policy(tmp_path).state_dict().items())


def test_a_report_notes_a_run_that_has_no_evaluation_yet(run, tmp_path, alone, capsys):
    with pytest.raises(Paused):
        train_here(alone, tmp_path / "young", "--seed", 1, "--max-minutes", 0.001)
    report.main([str(run), str(tmp_path / "young"), "--out", str(tmp_path / "report")])
    assert "young has no evaluation yet" in capsys.readouterr().err


def test_an_empty_run_directory_is_refused():
    with pytest.raises(BadInput, match="is empty"):
        resolve_run(["--run-dir", ""])


def test_yaml_means_what_its_writer_meant(tmp_path):
    (tmp_path / "a.yaml").write_text("env_kwargs: {a: no, b: 'no', c: 1_0}\nvideo: off\nwandb: off\nrun_dir: 2024_01")
    values = resolve(["--config", str(tmp_path / "a.yaml")]).values()
    assert [values[name] for name in ("env_kwargs", "video", "wandb", "run_dir")] == [
        {"a": False, "b": "no", "c": 10},
        False,
        "off",
        "2024_01",
    ]


def test_the_users_thread_count_holds_after_the_caps_are_set(monkeypatch):
    monkeypatch.setattr("os.environ", {"OMP_NUM_THREADS": "3"})
    cores.cap_library_threads()
    assert cores.thread_budget(64, 1) == 3


def test_limits_of_a_cgroup_above_this_one_are_seen_before_memory_is_taken(tmp_path, alone, monkeypatch):
    (tmp_path / "job" / "step").mkdir(parents=True)
    for name, text in {
        "job/memory.max": "1000000000",
        "job/step/memory.max": "max",
        "job/cpu.max": "150000 100000",
        "own": "0::/job/step",
    }.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "own")
    assert (limits.memory_limit(4), limits.cpu_quota()) == (2.5e8, 1.5)
    for flags in (["--buffer-size", "5e8"], ["--hidden-size", "8192"]):
        with pytest.raises(BadInput, match=f"{flags[0]} .* leaves each 1 GB"):
            train_here(alone, tmp_path / "run", *flags)
