"""Short runs inside the test's own process, and ways to compare two runs."""

import json

import numpy as np
import pytest
import torch

from commands import FIXTURES, SHORT, TOY, metrics
from launch import train
from rl_modules.run.registry import registered_methods

TINY = ["--env", TOY, *SHORT, "--hidden-size", "16", "--batch-size", "32", "--device", "cpu"]
# The same for `rl_modules.train`, less the task.
KEYWORDS = {name[2:].replace("-", "_"): value for name, value in zip(TINY[2::2], TINY[3::2], strict=True)}
DOTS, ENCODER = "toy_tasks:Dots-v0", FIXTURES / "encoder-v1.pt"
TABLE = [
    "--env",
    "PushCubes-v0",
    "--env-kwargs",
    '{"n_objects": [1, 2], "max_episode_steps": 6}',
    "--pictures",
    "false",
]
# What shrinks the parts that only one method has, and gives it a task that it can learn.
TINY_BY_METHOD = {
    "outpace": [
        *("--pictures", "false", "--classifier-first-rounds", "1", "--classifier-updates", "2"),
        *("--classifier-every", "60", "--potential-every", "60", "--potential-updates", "2", "--recent-size", "150"),
    ],
    "ecrl": [*TABLE, "--warmup-episodes", "5", "--noise-decay-start", "0", "--noise-decay-end", "30"],
    "disk": ["--test-steps", "10", "--recollect-episodes", "2", "--pictures", "false"],
    "smorl": [*TABLE, "--warmup-episodes", "5", "--sub-goal-steps", "2"],
    "dqn": ["--env-kwargs", '{"quirk": "discrete"}', "--warmup-episodes", "5"],
    "crl": ["--block-rows", "8", "--latent-size", "8"],
}
# For runs of entity networks that are compared up to rounding. Of their many gradients a few are near Adam's epsilon,
# where a rounding error changes a weight by up to a whole step. ReLUs then switch, and some seeds drift far apart.
# Steps this small keep the weights together whatever happens, so compare such runs by `assert_same_gradients` too.
SMALL_STEPS = ["--lr-actor", "1e-6", "--lr-critic", "1e-6"]
FLAT_FROM_DATA = [
    method
    for method, each in registered_methods().items()
    if each.takes_data and method not in ("ecrl", "smorl", "dqn")
]


def train_here(world, run, *flags):
    train.main(world, [*TINY, "--run-dir", str(run), *map(str, flags)])


def newest_state(run):
    """Everything that the newest checkpoint holds outside replay."""
    states = [dict(np.load(path)) for path in (run / "checkpoint").glob("*/state.npz")]
    progress = [json.loads(state.pop("header").tobytes())["record"]["progress"] for state in states]
    newest = max(range(len(states)), key=lambda slot: progress[slot]["cycles"])
    return states[newest], progress[newest]


def _policy_and_log(run):
    return torch.load(run / "policy.pt", weights_only=True)["state"], [
        row | {"wall_seconds": 0} for row in metrics(run)
    ]


def assert_identical(run, other):
    (weights, log), (other_weights, other_log) = _policy_and_log(run), _policy_and_log(other)
    torch.testing.assert_close(weights, other_weights, rtol=0, atol=0)
    assert log == other_log
    np.testing.assert_equal(newest_state(run), newest_state(other))


def assert_same_experiment(run, other):
    (weights, log), (other_weights, other_log) = _policy_and_log(run), _policy_and_log(other)
    torch.testing.assert_close(weights, other_weights, rtol=0, atol=1e-4)
    assert log == [pytest.approx(row, rel=1e-3, abs=1e-5) for row in other_log]


def assert_same_gradients(run, other):
    """By Adam's running means, each against its own weight's gradients. One row's ReLU may switch and change a few."""
    (state, _), (expected, _) = newest_state(run), newest_state(other)
    names = [name for name in expected if name.endswith("first_moment")]
    assert names
    for name in names:
        scale = np.sqrt(expected[name.replace("first_moment", "second_moment")])
        errors = abs(state[name] - expected[name])[scale > 0] / scale[scale > 0]
        assert np.quantile(errors, 0.9) < 0.02, name


def without_checksums(dataset):
    """As a user does who has changed its arrays on purpose."""
    manifest = json.loads((dataset / "manifest.json").read_text())
    manifest.pop("checksums", None)
    (dataset / "manifest.json").write_text(json.dumps(manifest))
