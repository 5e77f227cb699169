import subprocess
import sys

from commands import ENVIRONMENT, ROOT, lacking, need_programs
from runs import TINY, assert_same_experiment, train_here


def test_two_nodes_with_a_learner_each_agree_with_one_rank(tmp_path, alone, mpi):
    need_programs("unshare", "ip", "mount", "hostname", "awk")
    if subprocess.run(["unshare", "--net", "--uts", "--mount", "true"]).returncode:
        lacking("network namespaces need root")
    # Wide, so that gradients outweigh other traffic. The rates are low because rounding flips some of so many ReLUs.
    flags = ["--hidden-size", "128", "--lr-actor", "2e-4", "--lr-critic", "2e-4"]
    train = [sys.executable, "-m", "launch.train", *TINY, *flags, "--learners", "all", "--run-dir", tmp_path / "two"]
    command = [ROOT / "tests" / "support" / "two_nodes.sh", mpi.mpirun, *train]
    shown = subprocess.run(command, env=ENVIRONMENT | mpi.variables, capture_output=True, text=True, timeout=120)
    assert shown.returncode == 0, shown.stdout + shown.stderr
    assert "of 2 node(s)" in shown.stdout
    assert "learners  2" in shown.stdout
    assert int(shown.stdout.split()[-1]) > 20 * 4 * 60_000  # twenty gradients of at least that many floats
    train_here(alone, tmp_path / "one", *flags)
    assert_same_experiment(tmp_path / "two", tmp_path / "one")
