import os

import pytest
import torch

from commands import FIXTURES, launch, metrics
from rl_modules.builders.registry import registered_methods
from runs import ENCODER, FLAT_FROM_DATA, TINY, TINY_BY_METHOD, assert_identical, assert_same_experiment, train_here

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

DATA = ["--env", "FetchReach", "--dataset", FIXTURES / "dataset-v1"]
CASES = {
    method: ["--method", method, *(DATA if method in FLAT_FROM_DATA else []), *TINY_BY_METHOD.get(method, [])]
    for method in registered_methods()
} | {"online": ["--buffer-size", "150"], "prioritised": ["--method", "sac", "--use-per", "--n-step", "3"]}
CASES["pixels"] = [*CASES["ecrl"], "--encoder", ENCODER, "--chamfer", "density-aware"]
VISIBLE = {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0")}


@pytest.mark.parametrize("case", CASES)
def test_captured_updates_match_the_cpu_and_resume_exactly(tmp_path, alone, capsys, case):
    train_here(alone, tmp_path / "cpu", *CASES[case])
    train_here(alone, tmp_path / "cuda", *CASES[case], "--device", "cuda")
    for epochs in (1, 2):
        train_here(alone, tmp_path / "resumed", *CASES[case], "--device", "cuda", "--n-epochs", epochs)
    assert "eagerly" not in capsys.readouterr().err
    assert_same_experiment(tmp_path / "cuda", tmp_path / "cpu")
    assert_identical(tmp_path / "resumed", tmp_path / "cuda")


@pytest.mark.parametrize("learners", ["auto", "all"])
def test_two_ranks_match_one(tmp_path, alone, learners):
    train_here(alone, tmp_path / "one")
    flags = [*TINY, "--device", "cuda", "--learners", learners, "--run-dir", tmp_path / "two"]
    assert "eagerly" not in launch("train", *flags, ranks=2, variables=VISIBLE).stderr
    assert_same_experiment(tmp_path / "two", tmp_path / "one")


def test_the_default_command_solves_fetch_reach(tmp_path):
    assert "cuda" in launch("train", "--video", "false", "--run-dir", tmp_path, variables=VISIBLE).stdout
    assert metrics(tmp_path)[-1]["Test/success_rate"] >= 0.95
