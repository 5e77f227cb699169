import json
import signal

import optuna
import pytest
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from commands import TOY, metrics, start, wait_for
from launch import tune
from launch.cli.train_flags import resolve
from launch.tools.tuning.objective import Objective
from launch.tools.tuning.space import checked_space, describe_space, written_space
from mpi_utils.errors import BadInput, Paused
from rl_modules.records.files import read_config
from rl_modules.run.options import Layout
from rl_modules.run.registry import registered_methods

pytestmark = pytest.mark.usefixtures("one_thread")
POOR = "--lr-actor 1e-7 --lr-critic 1e-7 --hidden-size 32 --hidden-layers 2 --batch-size 64 --warmup-episodes 20"
POOR += " --n-epochs 3 --n-cycles 2 --n-batches 40 --n-test-rollouts 20"
SEARCH = ["--env", TOY, "--seeds", "1", "--space", "lr_actor=1e-6,3e-3", "lr-critic=3e-3:1e-2:log"]


def trials(folder):
    if not (folder / "journal.log").exists():
        return []
    return optuna.load_study(
        study_name=None, storage=JournalStorage(JournalFileBackend(f"{folder}/journal.log"))
    ).trials


@pytest.mark.slow
def test_a_search_survives_a_kill_prunes_and_mends_a_poor_learning_rate(tmp_path, capsys):
    flags = [*SEARCH, "--trials", "12", "--out", str(tmp_path), "--", *POOR.split()]
    with start("-m", "launch.tune", *flags) as process:
        wait_for((tmp_path / "trials" / "2" / "policy.pt").exists)
        process.send_signal(signal.SIGKILL)
    before = trials(tmp_path)
    with start("-m", "launch.tune", *flags) as second_worker:
        tune.main(flags)
        assert second_worker.wait(100) == 0

    after = trials(tmp_path)
    assert [trial.number for trial in after] == list(range(12))
    assert after[:2] == before[:2]
    assert [trial.params for trial in after[: len(before)]] == [trial.params for trial in before]
    assert {trial.state.name for trial in after} == {"COMPLETE", "PRUNED"}
    pruned = next(trial for trial in after if trial.state.name == "PRUNED")
    assert len(metrics(tmp_path / "trials" / str(pruned.number))) < 3

    (best,) = tmp_path.glob("comparison/trial-*/seed1")
    assert (
        metrics(best)[-1]["Test/success_rate"]
        >= 0.8
        > 0.2
        > metrics(tmp_path / "comparison/start/seed1")[-1]["Test/success_rate"]
    )
    command = capsys.readouterr().out.rpartition("launch.train ")[2].split()
    compared = read_config(best)["settings"]
    assert json.loads(json.dumps(resolve([*command, "--seed", "1"]).values(without=Layout))).items() <= compared.items()
    with pytest.raises(BadInput, match=r"holds another search \(--hidden-size 32 -> 8"):
        tune.main([*flags, "--hidden-size", "8"])


def test_a_search_for_the_fewest_steps_pauses_and_goes_on(tmp_path, capsys):
    flags = [*SEARCH[:5], "lr_actor=2e-3:4e-3", "lr_critic=3e-3,4e-3", "--objective", "steps", "--success", "0.5"]
    flags += ["--trials", "2", "--out", str(tmp_path)]
    with pytest.raises(Paused):
        tune.main([*flags, "--max-minutes", "0.001", "--", *POOR.split()])
    tune.main([*flags, "--", *POOR.split()])
    assert [-trial.value for trial in trials(tmp_path)] == [
        metrics(tmp_path / "trials" / n)[-1]["env_steps"] for n in "01"
    ]
    *_, poor, found, _ = capsys.readouterr().out.splitlines()
    assert ": not solved in" in poor
    assert ": solved in" in found


def test_an_unsolved_trial_ranks_below_any_solved_one_and_above_a_worse_one():
    def value(steps, success):
        return Objective(success=0.9).value([{"env_steps": steps, "Test/success_rate": success}])

    assert value(50, 0.9) > value(100, 1.0) > value(100, 0.8) > value(100, 0.1)


@pytest.mark.parametrize("method", registered_methods())
def test_each_method_has_a_default_space(method, monkeypatch):
    monkeypatch.setattr("launch.tools.tuning.space.rehearse", lambda settings: None)
    assert ("lr_critic" if method == "dqn" else "lr_actor") in checked_space({}, {"method": method}, [])


def test_a_file_gives_the_space_that_flags_do(tmp_path):
    (tmp_path / "space.yaml").write_text(
        "lr-actor: 1e-4:1e-2:log\nn_step: 1:3\ngamma: [0.9, 0.98]\nuse_per: [true, false]"
    )
    flags = ["lr_actor=1e-4:1e-2:log", "n_step=1:3", "gamma=0.9,0.98", "use_per=yes,no"]
    from_file, from_flags = (
        describe_space(checked_space(written_space(*given), {"env": TOY}, []))
        for given in (([], tmp_path / "space.yaml"), (flags, None))
    )
    assert (
        from_file
        == from_flags
        == {"gamma": "0.9,0.98", "lr_actor": "0.0001:0.01:log", "n_step": "1:3", "use_per": "true,false"}
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--space lr_actr=0:1", "'lr_actor'"),
        ("--space gamma=0.9:1.1", "from 0 to 0.9999"),
        ("--space gamma=0.9:0.5", "must rise"),
        ("--space lr_actor=0:1:log", "begin above 0"),
        ("--space gamma=0.1:0.9:5", "not a range"),
        ("--space gamma=0.9", "two or more"),
        ("--space n_step=1:2.5", "whole number"),
        ("--space seed=1,2", "cannot be searched"),
        ("--space per_alpha=0:1", "without --use-per"),
        ("--space buffer_size=5:500", "cannot hold one episode"),
        ("--space-file absent.yaml", "cannot read the search space"),
        ("--keep gama", "'gamma'"),
        ("--success 0.5", "no meaning with --objective final"),
        ("--method disk --objective steps", "has no goals"),
        ("-- --seed 3", "the search sets --seed"),
    ],
)
def test_a_bad_search_is_refused_before_anything_runs(tmp_path, line, message):
    with pytest.raises(BadInput, match=message):
        tune.main(["--env", TOY, "--out", str(tmp_path), *line.split()])
    assert not list(tmp_path.iterdir())


def test_a_misspelt_metric_does_not_bind_the_folder(tmp_path):
    flags = [*SEARCH, "--trials", "1", "--out", str(tmp_path), "--minimise", "--metric"]
    with pytest.raises(BadInput, match="'Test/final_distance'"):
        tune.main([*flags, "Test/final_distanc", "--", *POOR.split(), "--n-epochs", "1"])
    tune.main([*flags, "Test/final_distance", "--", *POOR.split(), "--n-epochs", "1"])
    assert [trial.value for trial in trials(tmp_path)] == [
        -metrics(tmp_path / "trials" / "0")[-1]["Test/final_distance"]
    ]
