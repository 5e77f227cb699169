"""Rule 2 for every registered method, so that a new one is covered as soon as it has a recipe."""

import json

import pytest
import torch

from commands import SHORT, TOY, launch, metrics, python
from launch.recipes import RECIPES

CASES = {method: ["--method", method] for method in RECIPES} | {
    "gofar-kl": ["--method", "gofar", "--f", "kl", "--reward_type", "square"],
    "wgcsl-best": ["--method", "wgcsl", "--baw-delta", "20"],
    "fine-tuning": ["--method", "ddpg", "--reward_type", "disc", "--online", "true"],
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("methods")
    launch("generate", "--env", TOY, "--policy", "random", "--episodes", 20, "--out", folder / "native")
    launch("dataset", "convert", folder / "native", folder / "data.pkl", "--to", "gofar")
    shared = ["--env", TOY, "--dataset", f"{folder}/native:1", f"{folder}/data.pkl:2", "--policy-polyak", "0.5", *SHORT]
    cases = json.dumps({name: [*flags, *shared, "--learners", "all"] for name, flags in CASES.items()})
    for ranks in (1, 3):
        python("-m", "train_each", folder / str(ranks), cases, ranks=ranks)
    return folder


@pytest.mark.parametrize("case", CASES)
def test_three_ranks_compute_what_one_does(runs, case):
    one, three = (runs / ranks / case for ranks in "13")
    weights = [torch.load(run / "policy.pt", weights_only=True)["state"] for run in (one, three)]
    torch.testing.assert_close(*weights, rtol=0, atol=1e-4)
    final, expected = (metrics(run)[-1] | {"wall_seconds": 0} for run in (three, one))
    assert final == pytest.approx(expected, rel=1e-3, abs=1e-5)


def test_fine_tuning_collects_only_after_pretraining(runs):
    assert [row["env_steps"] > 0 for row in metrics(runs / "1" / "fine-tuning")] == [False, False, True, True]
