"""Each method must find the way to a goal from random data, where copying the data cannot."""

import json

import pytest

from commands import TOY, launch, metrics, python

pytestmark = pytest.mark.slow
CASES = {
    "gofar": "--method gofar --disc-iter 15 --disc-lr 5e-3 --gamma 0.9",
    "gofar-kl": "--method gofar --disc-iter 15 --disc-lr 5e-3 --gamma 0.9 --f kl",
    "gcsl": "--method gcsl",
    "wgcsl": "--method wgcsl",
    "actionablemodel": "--method actionablemodel",
    "gciql": "--method gciql",
    "gciql-ogbench": "--method gciql --goal-sampling ogbench --n-cycles 10",
    "gcivl": "--method gcivl --n-cycles 10",
    "hiql": "--method hiql --sub-goal-steps 3",
    "hawr": "--method hawr --sub-goal-steps 3",
    "qrl": "--method qrl --latent-groups 4",
    "crl": "--method crl --latent-size 16 --n-cycles 10",
    "sharsa": "--method sharsa --sub-goal-steps 3",
    "ddpg": "--method ddpg",
    "ddpg-with-discriminator": "--method ddpg --reward_type disc --warmup-episodes 20",
    "gcbc": "--method gcbc",
}
BUDGET = "--hidden-size 32 --batch-size 128 --n-epochs 1 --n-cycles 20 --lr-actor 3e-3 --policy-polyak 0.98"
BUDGET += " --symmetry false"


@pytest.fixture(scope="module")
def final(tmp_path_factory):
    folder = tmp_path_factory.mktemp("offline")
    launch("generate", "--env", TOY, "--policy", "random", "--episodes", 1000, "--out", folder / "data")
    shared, data = ["--env", TOY, "--video", "false", *BUDGET.split()], ["--dataset", str(folder / "data")]
    cases = {name: [*shared, *line.split(), *([] if "warmup" in line else data)] for name, line in CASES.items()}
    python("-m", "train_each", folder, json.dumps(list(cases.items())), timeout=280)
    return {name: metrics(folder / name)[-1] for name in CASES}


@pytest.mark.parametrize("case", [case for case in CASES if case != "gcbc"])
def test_it_reaches_goals(final, case):
    assert final[case]["Test/success_rate"] >= 0.8


def test_plain_cloning_does_not(final):
    assert final["gcbc"]["Test/success_rate"] <= 0.2


def test_the_discriminator_tells_goals_from_other_states(final):
    assert final["gofar"]["Discriminator/goal"] > 0.7
    assert final["gofar"]["Discriminator/mismatched"] < 0.3
