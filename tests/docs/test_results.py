"""The list of experiments, the file of results, and the tables that are written from them."""

import re
import shlex
import shutil
import subprocess
import sys

import ledger
import pytest
import tables

from commands import ENVIRONMENT, ROOT, SHORT, TOY, need_programs
from launch.cli.train_flags import resolve
from rl_modules.presets import scales
from rl_modules.run import resolve as resolving


def test_the_docs_tables_are_those_of_the_results():
    pages = tables.pages()
    assert ROOT / "README.md" in pages
    for page, text in pages.items():
        assert page.read_text() == text, "run make tables"
        assert "not run" not in text


def test_no_template_hides_another_of_its_name():
    names = re.findall(r"^## (\S+)$", (ledger.HERE / "tables.md").read_text(), re.M)
    assert len(set(names)) == len(names) > 0


def test_a_template_divides_one_figure_by_another():
    results = {("online/hand", str(seed)): {"seconds": str(seed**2), "updates": "8"} for seed in (1, 2, 3)}
    template = "{online/hand updates .1f 1 / online/hand seconds median}; {online/hand updates k / online/push seconds}"
    assert tables.filled(template, results) == "2.0; not run"


def test_each_result_is_of_a_listed_experiment_and_names_its_machine():
    listed = ledger.experiments()
    for (name, seed), figures in ledger.read().items():
        assert seed in ledger.seeds_of(listed[name])
        assert figures.keys() >= {"commit", "processor"}
    assert all(need in listed for experiment in listed.values() for need in experiment.get("needs", []))


def test_each_training_command_is_one_that_train_accepts(monkeypatch):
    measured = scales.measure(TOY, {})  # in place of each task's own, which would take a second
    monkeypatch.setattr(scales, "measure", lambda *_: measured)
    monkeypatch.setattr(scales, "measure_repeat", lambda *_: 1)
    spec = scales.spec_of(TOY, {})  # and one task would need OpenGL
    for module in (scales, resolving):
        monkeypatch.setattr(module, "spec_of", lambda *_: spec)
    commands = [experiment.get("command", "").replace("\\\n", "") for experiment in ledger.experiments().values()]
    # Two tasks come from packages that the tests do not install.
    commands = [re.sub(r"--env (shimmy|gym_pusht):\S+", f"--env {TOY}", command) for command in commands]
    lines = [shlex.split(flags) for command in commands for flags in re.findall(r"\$TRAIN([^|&]*)", command)]
    assert len(lines) == sum(command.count("$TRAIN") for command in commands) > 0
    # resolve refuses a flag that is gone, and has a note for one that it ignores.
    assert [(flags, notes) for flags in lines if (notes := resolve(flags).notes)] == []


@pytest.mark.slow
@pytest.mark.equipped
def test_what_is_missing_is_run_recorded_and_written_into_the_docs(tmp_path):
    need_programs("git", "bash")
    folder = shutil.copytree(
        ROOT / "docs" / "results", tmp_path / "docs" / "results", ignore=shutil.ignore_patterns("*.png")
    )
    (folder / "experiments.toml").write_text(f"""
        [toy]
        command = "$TRAIN --env {TOY} {" ".join(SHORT)} --episodes-per-cycle 8"
        seeds = [1, 2]
        one_core = true
        [scored]
        command = "python -m launch.evaluate $RUNS/toy/2 --env {TOY} --episodes 3 --json"
        needs = ["toy"]
    """)
    (folder / "results.csv").write_text(f"experiment,seed,{','.join(ledger.COLUMNS)},more\ntoy,1,abc,old,,,7,,,,,,\n")
    (folder / "tables.md").write_text("## t\n| {toy env_steps .0f} | {toy return .3f 2} | {scored return .3f} |")
    (tmp_path / "README.md").write_text("<!-- table t: written by `make tables` -->\n<!-- end -->")
    git = {"GIT_DIR": str(tmp_path / "git"), "GIT_WORK_TREE": str(tmp_path)}
    options = {
        "cwd": tmp_path,
        "env": ENVIRONMENT | git,
        "check": True,
        "capture_output": True,
        "text": True,
        "timeout": 120,
    }
    for command in ("init", "-c user.name=test -c user.email=test commit --allow-empty -m empty"):
        subprocess.run(["git", *command.split()], **options)

    assert "2 run(s) to do" in subprocess.run([sys.executable, folder / "run.py", "*"], **options).stdout
    steps, logged, scored = (tmp_path / "README.md").read_text().splitlines()[1].strip("| ").split(" | ")
    assert (steps, logged) == ("7, 2580", scored)
    line = (folder / "results.csv").read_text().splitlines()[-1]
    assert line.startswith(
        f"toy,2,{subprocess.run(['git', 'rev-parse', '--short', 'HEAD'], **options).stdout.strip()},"
    )
    assert "0 run(s) to do" in subprocess.run([sys.executable, folder / "run.py", "*"], **options).stdout
