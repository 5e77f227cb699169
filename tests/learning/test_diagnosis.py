"""A run that falls short says why, and a healthy one says nothing."""

import json

import numpy as np
import pytest
from PIL import Image

import rl_modules as rl
from broken_tasks import WearsOut

pytestmark = pytest.mark.usefixtures("one_thread")
SMALL = {"n_epochs": 2, "n_cycles": 3, "hidden_size": 32, "batch_size": 64, "n_test_rollouts": 40, "symmetry": False}
SMALL |= {"video": False, "curve": False}
RECKLESS = {"gamma": 0.9999, "polyak": 0, "layer_norm": False, "lr_critic": 0.01, "n_epochs": 1}


def train(task, run, **changes):
    return rl.train(f"broken_tasks:{task}-v0", run_dir=run, **SMALL | changes)


@pytest.mark.parametrize(
    ("task", "changes", "finding"),
    [
        ("Unplugged", {}, "The actions do nothing"),
        ("BoltedDown", {"episodes_per_cycle": 8}, "0 of 188 episodes moved the object"),
        ("FlagsBeyondTheFence", {}, "No episode came near 40 of 40 goals"),
        ("JudgedElsewhere", {}, "The reward disagrees with success"),
        ("PaidForDistance", {}, "The reward disagrees with success"),
        ("Dense", RECKLESS, "The critic's values have diverged"),
    ],
)
def test_a_broken_task_gets_its_own_finding_and_no_other(tmp_path, capsys, task, changes, finding):
    train(task, tmp_path, **changes)
    summary, shown = json.loads((tmp_path / "summary.json").read_text()), capsys.readouterr().out
    assert summary["outcome"] == "not_learned"
    (sentence,) = summary["diagnosis"]
    assert sentence.startswith(finding)
    assert "no better than doing nothing" in shown
    assert shown.endswith(f"diagnosis: {sentence}\n")


def test_a_policy_that_was_better_earlier_is_pointed_to(tmp_path, monkeypatch):
    result = train("WearsOut", tmp_path, on_evaluation=lambda row: monkeypatch.setattr(WearsOut, "is_worn", True))
    (sentence,) = result.diagnosis
    assert sentence.startswith("The policy was better earlier")
    assert "at epoch 1" in sentence
    assert "best.pt" in sentence


def test_a_stall_is_told_once_while_the_run_goes_on_even_under_quiet(tmp_path, capsys):
    told = []

    def listen(row):
        told.append(capsys.readouterr().err.count("The run has stalled. The actions do nothing"))

    train("Unplugged", tmp_path, n_epochs=5, n_cycles=1, quiet=True, on_evaluation=listen)
    assert told == [0, 0, 1, 0, 0]


def test_a_sound_run_that_is_only_too_short_is_told_to_go_on(tmp_path):
    result = train("Rover", tmp_path, n_epochs=1, n_cycles=1, n_batches=1, do_nothing=False)
    assert result.outcome == "not_learned"
    (sentence,) = result.diagnosis
    assert "larger --n-epochs" in sentence


def test_a_healthy_run_has_no_finding_and_its_metrics_and_curve_show_it(tmp_path, capsys):
    result = train("Rover", tmp_path, n_epochs=5, curve=True)
    assert (result.outcome, result.diagnosis) == ("solved", [])
    assert "diagnosis" not in capsys.readouterr().out
    first, last = result.metrics[0], result.metrics[-1]
    assert last["Train/moved"] == 1
    assert all(0.2 < row["Train/rewarded_rows"] < 0.8 for row in result.metrics)
    assert first["Train/real_return"] < -15
    assert -11 < last["Train/real_return"] < last["Train/mean_q"] < 0.5  # exploration's noise costs some steps
    width, height = Image.open(tmp_path / "curve.png").size
    assert height > 0.7 * width  # two rows of panels


def test_the_metrics_of_an_object_that_rests_are_those_worked_out_by_hand(tmp_path):
    row = train("BoltedDown", tmp_path, n_epochs=1, n_batches=1, relabel_percent=0.5).metrics[-1]
    at_its_flag = np.pi * 0.2**2 / 4  # about; every hindsight goal is reached, and hardly any other
    assert row["Train/moved"] == 0
    assert row["Train/rewarded_rows"] == pytest.approx(0.5 + at_its_flag / 2, abs=0.05)
    assert row["Train/real_return"] == pytest.approx(-(1 - at_its_flag) / (1 - 0.95), abs=1)


def test_goals_that_a_method_proposes_are_not_taken_for_a_misleading_reward(tmp_path):
    small = {"n_epochs": 1, "n_cycles": 2, "classifier_first_rounds": 1, "hidden_size": 16, "n_test_rollouts": 2}
    quiet = {"video": False, "curve": False, "pictures": False, "uniform_test_rollouts": 0}
    (sentence,) = rl.train("PointUMaze-v0", "outpace", tmp_path, **small | quiet).diagnosis
    assert not sentence.startswith("The reward")
    assert "try --method outpace" not in sentence
