import itertools

import pytest

from commands import metrics
from runs import TINY_BY_METHOD, train_here

VARIANTS = {
    "whole": "",
    "kernel": "--classifier kernel",
    "no uncertainty": "--uncertainty-weight 0",
    "no temporal term": "--temporal-weight 0",
    "walk by potential": "--walk potential",
    "unscored walk": "--walk unscored",
    "walk by actions": "--walk actions",
    "no walk": "--walk off",
    "sparse": "--curriculum-reward sparse",
    "bootstraps past success": "--done-on-success false",
    "unanchored": "--anchored-potential false",
}


def test_every_switch_changes_the_run(tmp_path, alone):
    losses = {}
    for name, line in VARIANTS.items():
        small = ["--pictures", "false"] if "kernel" in line else TINY_BY_METHOD["outpace"]
        sizes = ["--warmup-episodes", 10, "--n-epochs", 1, "--n-cycles", 4, "--uniform-test-rollouts", 0]
        train_here(alone, tmp_path / name, "--method", "outpace", *small, *sizes, "--temporal-weight", 1, *line.split())
        losses[name] = metrics(tmp_path / name)[-1]["Loss/critic"]
    for one, other in itertools.combinations(losses, 2):
        assert losses[one] != pytest.approx(losses[other], rel=1e-6), (one, other)
