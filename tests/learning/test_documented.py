"""Runs the commands of the docs' examples as they are written."""

import re
import shutil
import subprocess

import pytest

from commands import ENVIRONMENT, ROOT, metrics

PACKAGES = ("launch", "rl_modules", "her_modules", "mpi_utils", "offline_data")


def run_commands(page, folder, more_flags="", block=0):
    for name in (*PACKAGES, "docs/examples"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("expert", "random"))
    commands = re.findall(r"```sh\n(.*?)\n```", (ROOT / "docs" / page).read_text(), re.S)[block]
    script = ["bash", "-ec", f"{commands} {more_flags}"]
    shown = subprocess.run(script, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=200)
    assert shown.returncode == 0, shown.stdout + shown.stderr
    (run,) = (folder / "runs").iterdir()
    return metrics(run)[-1], shown.stdout


def test_your_own_task(tmp_path):
    final, shown = run_commands("your-own-task.md", tmp_path)
    assert final["Test/success_rate"] >= 0.9 > 0.1 > final["DoNothing/success_rate"]
    assert "puck:Puck-v0, 100 episodes" in shown
    assert ", solved: " in shown
    assert "diagnosis" not in shown


@pytest.mark.slow
def test_a_method_that_is_copied_into_the_package(tmp_path):
    small = "--env toy_tasks:Point-v0 --hidden-size 32 --n-epochs 1 --n-cycles 10 --video false"
    assert run_commands("adding-a-method.md", tmp_path, small, block=-1)[0]["Test/success_rate"] >= 0.8


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    script = "\n".join(re.findall(r"```sh\n(.*?)\n```", (ROOT / "docs" / "tutorial.md").read_text(), re.S))
    smaller = {"n_epochs: 8": "n_epochs: 1", "n_cycles: 5": "n_cycles: 1", "rollouts: 30": "rollouts: 2"}
    smaller |= {"--trials 12 --seeds 1 2 3 --jobs 2": "--trials 2 --seeds 1 --jobs 2", "--episodes 100": "--episodes 2"}
    for old, new in smaller.items():
        assert old in script
        script = script.replace(old, new)
    shown = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True, timeout=280
    )
    assert shown.returncode == 0, shown.stdout + shown.stderr
    assert re.search(r"^best settings +on seeds 1: ", shown.stdout, re.M)
    assert (tmp_path / "figure" / "curves.pdf").read_bytes().startswith(b"%PDF")
    assert "U-{}maze & SAC, tuned" in (tmp_path / "figure" / "table.tex").read_text()
    assert shown.stdout.splitlines()[-1].startswith("success: ")


@pytest.mark.slow
@pytest.mark.parametrize("block", [0, 2])
def test_tasks_as_they_are(tmp_path, block):
    assert run_commands("other-tasks.md", tmp_path, "--video false", block)[0]["Test/success_rate"] >= 0.9


@pytest.mark.slow
def test_from_ten_episodes_to_an_exported_policy(tmp_path):
    final, _ = run_commands("robots.md", tmp_path)
    assert (final["env_steps"], final["Test/episodes"]) == (24 * 30, 20)
    assert final["Test/success_rate"] >= 0.8
    assert (tmp_path / "slider.pt2").exists()
