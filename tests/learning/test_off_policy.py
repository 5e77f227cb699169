"""Each learner must solve a task whose goals are too small to be met by chance, with each way of using replay."""

import json

import pytest

from commands import metrics
from launch import train
from runs import train_here

CASES = {
    "sac": "--method sac",
    "td3": "--method td3",
    "tqc": "--method tqc",
    "stored copies": "--method sac --relabel-at store --auto-alpha false --alpha 0.02",
    "n-step, priorities and a scale": "--method td3 --n-step 2 --use-per --reward-scale 3",
    "a reward that reads info": "--method td3 --env-kwargs " + json.dumps({"quirk": "info"}, separators=",:"),
}
# Without imitation, so that the policy has only its critics to learn from.
BUDGET = "--imitation 0 --action-l2 0.1 --gamma 0.8 --hidden-size 32 --batch-size 64 --lr-actor 3e-3 --lr-critic 3e-3"
LENGTH = "--n-epochs 1 --n-cycles 16 --n-batches 50 --n-test-rollouts 30"


def success(world, run, line):
    train_here(world, run, *f"{BUDGET} {LENGTH} {line}".split())
    return metrics(run)[-1]["Test/success_rate"]


@pytest.mark.parametrize("case", CASES)
def test_it_reaches_goals(tmp_path, alone, case):
    assert success(alone, tmp_path, CASES[case]) >= 0.8


def test_it_does_not_if_its_critics_do_not_learn(tmp_path, alone):
    assert success(alone, tmp_path, "--method sac --lr-critic 0") <= 0.2


def test_the_general_defaults_turn_a_satellite(tmp_path, alone):
    flags = "--env satellite:Satellite-v0 --hidden-size 64 --batch-size 128 --find-symmetry false --video false"
    length = "--n-epochs 1 --n-cycles 10 --n-test-rollouts 30"
    train.main(alone, [*f"{flags} {length}".split(), "--run-dir", str(tmp_path)])
    final = metrics(tmp_path)[-1]
    assert final["Test/success_rate"] >= 0.8 > 0.1 > final["DoNothing/success_rate"]
