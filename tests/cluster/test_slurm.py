import os
import shutil
import sys

import pytest

from commands import MPICH, ROOT, TOY, lacking, launch, metrics, wait_for
from launch.slurm.__main__ import SCRIPTS
from runs import TINY, assert_same_experiment, train_here
from slurm_cluster import running_cluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if os.getuid() or MPICH is None or not shutil.which("slurmctld", path=f"{os.environ['PATH']}:/usr/sbin"):
        lacking("these tests need root, SLURM and MPICH_PREFIX")
    with running_cluster(tmp_path_factory.mktemp("slurm")) as running:
        yield running


def submit(cluster, folder, script, *flags):
    options = ["--parsable", "--ntasks=2", f"--output={folder}/log"]
    return cluster.run("sbatch", *options, SCRIPTS[script], *flags).stdout.strip()


def test_the_shipped_script_trains_is_signalled_requeues_and_finishes(cluster, tmp_path):
    job = submit(cluster, tmp_path, "one-node", *TINY, "--n-epochs", 40, "--run-dir", tmp_path / "run")
    wait_for((tmp_path / "run" / "policy.pt").exists)
    cluster.run("scancel", "--batch", "--signal=USR1", job)  # what --signal=B:USR1 does before the time limit
    cluster.wait_until_idle()
    log = (tmp_path / "log").read_text()
    assert cluster.jobs()[job] == "COMPLETED", log
    assert "Restarts=1" in cluster.run("scontrol", "show", "job", job).stdout
    assert log.index("paused: by the scheduler's warning") < log.index("resuming") < log.index("finished")
    assert log.count("ranks     2 ") == 2
    assert [row["epoch"] for row in metrics(tmp_path / "run")] == list(range(1, 41))


def test_a_cancelled_job_stays_cancelled(cluster, tmp_path):
    job = submit(cluster, tmp_path, "one-node", *TINY, "--n-epochs", 10_000, "--run-dir", tmp_path / "run")
    wait_for((tmp_path / "run" / "policy.pt").exists)
    cluster.run("scancel", job)
    cluster.wait_until_idle()
    assert cluster.jobs()[job] == "CANCELLED"


@pytest.mark.slow
def test_generation_requeues_itself(cluster, tmp_path):
    flags = ["--env", TOY, "--policy", "random", "--episodes", 150, "--max-minutes", 0.001, "--out", tmp_path / "data"]
    submit(cluster, tmp_path, "generate", *flags)
    cluster.wait_until_idle()
    assert "continuing from 100" in (tmp_path / "log").read_text()
    assert (tmp_path / "data" / "manifest.json").exists()


def test_a_job_array_runs_what_is_unfinished_and_generates_missing_data_once(cluster, tmp_path):
    out = tmp_path / "it's $(touch ran) 100%"
    sweep = [sys.executable, "-m", "launch.sweep", "--slurm", "--np", 1, "--out", out, "--envs", TOY, "--seeds", 0]
    shared = ["--", *TINY[2:], "--random-percent", 1, "--data-episodes", 500, "--data-dir", tmp_path / "data"]
    cluster.run(*sweep, "--methods", "gcsl", "gcbc", *shared)
    cluster.wait_until_idle()
    logs = "".join(log.read_text() for log in out.glob("slurm/*.out"))
    assert len(list(out.glob("*/*/seed0/summary.json"))) == 2, logs
    assert logs.count("generating 500") == 1
    assert not (cluster.folder / "ran").exists()
    again = cluster.run(*sweep, "--methods", "gcsl", "gcbc", *shared).stdout
    assert "2 already finished" in again
    assert "sbatch" not in again


def test_a_job_array_trains_a_grid_of_a_method_from_the_folder_that_it_was_submitted_in(cluster, tmp_path):
    shutil.copy(ROOT / "docs" / "examples" / "head_start.py", tmp_path)
    sweep = [sys.executable, "-m", "launch.sweep", "--slurm", "--np", 1, "--envs", TOY, "--seeds", 0]
    cluster.run(*sweep, "--methods", "head_start:METHOD", "--grid", "cloning_cycles=2,3", "--", *TINY[2:], cwd=tmp_path)
    cluster.wait_until_idle()
    runs = sorted(tmp_path.glob("runs/sweep/*/head_start_METHOD/*/seed0"))
    assert [metrics(run)[-1]["Train/cloning_cycles"] for run in runs] == [2, 3]


def test_srun_with_pmi2_gives_one_world(cluster, tmp_path, alone):
    train = [sys.executable, "-m", "launch.train", *TINY, "--learners", "all", "--run-dir", tmp_path / "srun"]
    assert "ranks     2 " in cluster.run("srun", "--mpi=pmi2", "-n2", *train, variables=MPICH.variables).stdout
    train_here(alone, tmp_path / "alone")
    assert_same_experiment(tmp_path / "srun", tmp_path / "alone")


def test_plain_srun_is_refused_before_anything_is_written(cluster, tmp_path, mpi):
    train = [sys.executable, "-m", "launch.train"]
    shown = cluster.run("srun", "-n2", *train, variables=mpi.variables, cwd=tmp_path, status=2)
    assert shown.stderr.count("--mpi=pmi2") == 1
    assert not list(tmp_path.iterdir())


def test_the_gpu_script_says_when_it_has_no_gpu(cluster, tmp_path):
    assert launch("slurm", "gpu-nodes").stdout.strip() == str(SCRIPTS["gpu-nodes"])
    shown = cluster.run("bash", SCRIPTS["gpu-nodes"], variables={"SLURM_NTASKS": ""}, cwd=tmp_path, status=2)
    assert "--device cuda needs a GPU" in shown.stderr
