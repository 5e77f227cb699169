"""Rank agreement and exact resume for every registered method, so that a new one is covered by being registered."""

import json
from unittest.mock import patch

import pytest

from commands import TOY, has_gl, metrics, python
from launch import dataset, generate
from mpi_utils.errors import Paused
from rl_modules.engine import capture
from rl_modules.run.registry import registered_methods
from runs import (
    ENCODER,
    FLAT_FROM_DATA,
    SMALL_STEPS,
    TABLE,
    TINY,
    TINY_BY_METHOD,
    assert_identical,
    assert_same_experiment,
    assert_same_gradients,
    train_here,
)

OFFLINE = {method: ["--method", method, *TINY_BY_METHOD.get(method, [])] for method in FLAT_FROM_DATA} | {
    "graph-search": ["--method", "gciql", "--goal-sampling", "ogbench", "--graph-search", "--graph-nodes", "10"],
    "gofar-kl": ["--method", "gofar", "--f", "kl", "--reward_type", "square"],
    "wgcsl-best": ["--method", "wgcsl", "--baw-delta", "20"],
    "fine-tuning": ["--method", "ddpg", "--reward_type", "disc", "--online", "true"],
    "close-columns": ["--method", "gcsl", "--close-columns", "2"],
    "prioritised-data": ["--method", "td3", "--use-per", "--n-step", "2"],
}
# Episodes of varying length, in a buffer that wraps.
_ROUGH = ["--env-kwargs", '{"quirk": "ends"}', "--warmup-episodes", "5", "--buffer-size", "150"]
_SHORTENED = ["--episode-steps", "6", "--stop-at-success", "1", "--short-tests", "--n-test-rollouts", "22"]
_SHORT_PUSH = ["--env", "FetchPush", "--warmup-episodes", "4", "--episode-steps", "6"]
_REACHER = ["--env", "Reacher-v5", "--achieved-goal", "4:6+8:10", "--desired-goal", "4:6", "--success-radius", "0.02"]
ONLINE = {
    f"{method}-online": ["--method", method, *_ROUGH, *TINY_BY_METHOD.get(method, [])]
    for method, each in registered_methods().items()
    if each.explores
} | {
    "prioritised": ["--method", "sac", *_ROUGH, "--use-per", "--n-step", "3", "--reward-scale", "2"],
    "no-goal": ["--method", "sac", "--env", "toy_tasks:Ledge-v0", "--buffer-size", "150"],
    "no-goal-discrete": ["--env", "toy_tasks:SteppedLedge-v0"],
    "batched": ["--env", "batched_tasks:copies_of", *_ROUGH, "--episodes-per-cycle", "6"],
    "camera": ["--env", "toy_tasks:Watched", "--warmup-episodes", "4"],
    "goal-columns": [*_REACHER, "--warmup-episodes", "4", "--episode-steps", "6"],
    "halved": [*_ROUGH, "--halve-lr-every", "3"],
    "mirrored": _SHORT_PUSH,
    "steered": ["--env", "far_puck:FarPuck-v0", "--warmup-episodes", "80"],
    "turning": ["--env", "satellite:Satellite-v0", "--warmup-episodes", "4", "--episode-steps", "6"],
    "stored-copies": ["--method", "tqc", *_ROUGH, "--relabel-at", "store", "--action-repeat", "2", "--use-per"],
    "reward-reads-info": ["--method", "td3", *_ROUGH, "--env-kwargs", '{"quirk": "info"}'],
    "blended": [*_ROUGH, "--blended-percent", "0.5", "--noise-power", "3", "--saturation-l2", "1", *_SHORTENED],
    "pixels": ["--method", "smorl", *TINY_BY_METHOD["smorl"], "--encoder", str(ENCODER), "--episodes-per-cycle", "3"],
}
CASES = [*OFFLINE, *ONLINE, "entities-from-data"]
AFTER_ONE_CYCLE = ["--max-minutes", "0.001"]


# One case of each of the five systems. The others are slow only for their number.
_QUICK = ("ddpg-online", "sac-online", "gofar", "fine-tuning", "outpace-online", "ecrl-online", "disk-online")
# CI checks these under Open MPI too.
_EQUIPPED = ("ddpg-online", "pixels")
# These keep no kind of state that the rest do not, so changing their layout would only repeat the other tests.
_ALIKE = ("gcsl", "gcbc", "gciql", "actionablemodel", "wgcsl", "ddpg", "td3", "sac", "tqc", "gofar-kl", "halved")
_ALIKE += ("td3-online", "tqc-online", "sac-online", "reward-reads-info", "prioritised-data", "blended")
_ALIKE += (
    "gcivl",
    "hiql",
    "qrl",
    "sharsa",
    "crl-online",
    "close-columns",
    "turning",
    "no-goal-discrete",
    "goal-columns",
    "camera",
)


def cases(left_out=()):
    marks = {
        name: [pytest.mark.equipped] * (name in _EQUIPPED) + [pytest.mark.slow] * (name not in _QUICK) for name in CASES
    }
    return [pytest.param(name, marks=marks[name]) for name in CASES if name not in left_out]


@pytest.fixture(params=cases())
def case(request):
    if request.param == "pixels":
        request.getfixturevalue("gl")
    return request.param


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("methods")


@pytest.fixture(scope="module")
def taped():
    """For each case, how many updates of its unbroken run came from a tape."""
    return {}


@pytest.fixture(scope="module")
def flags(request, folder, alone, taped):
    generate.main(alone, ["--env", TOY, "--policy", "random", "--episodes", "20", "--out", f"{folder}/native"])
    dataset.main(alone, ["convert", f"{folder}/native", f"{folder}/data.pkl", "--to", "gofar"])
    data = ["--dataset", f"{folder}/native:1", f"{folder}/data.pkl:2"]
    cases = {name: [*own, *data] for name, own in OFFLINE.items()} | ONLINE
    generate.main(alone, [*TABLE[:4], "--policy", "scripted", "--episodes", "5", "--out", f"{folder}/table"])
    cases["entities-from-data"] = [*TABLE, "--method", "gofar", "--network", "eit", "--dataset", f"{folder}/table"]
    for name in ("entities-from-data", "ecrl-online", "smorl-online", "pixels"):
        cases[name] = [*cases[name], *SMALL_STEPS]
    cases = {name: [*TINY, *cases[name], "--policy-polyak", "0.5"] for name in asked_of(request)}
    for name, own in cases.items():
        taped[name] = taped_updates(alone, folder / "unbroken" / name, own)
    return cases


def taped_updates(world, run, flags):
    """Trains the run, and counts the replays that trained it. Those that only check a tape make no allreduce."""
    with patch.object(capture.Captured, "__call__", autospec=True, side_effect=capture.Captured.__call__) as replay:
        train_here(world, run, *flags)
    return sum(call.kwargs.get("allreduce", True) for call in replay.call_args_list)


def asked_of(request):
    """The cases that can run here, and for which some chosen test of this file uses the requesting fixture."""
    users = [
        item for item in request.session.items if item.path == request.path and request.fixturename in item.fixturenames
    ]
    asked = {item.callspec.params["case"] if "case" in item.fixturenames else "fine-tuning" for item in users}
    return [name for name in CASES if name in asked and (name != "pixels" or has_gl())]


def on_ranks(request, ranks, folder, flags, *more):
    flags = {name: flags[name] for name in asked_of(request)}
    python("-m", "train_each", folder, json.dumps([(name, [*own, *more]) for name, own in flags.items()]), ranks=ranks)


@pytest.fixture(scope="module")
def on_three(request, folder, flags):
    on_ranks(request, 3, folder / "three", flags, "--learners", "all")
    return folder / "three"


@pytest.fixture(scope="module")
def moved(request, folder, flags):
    on_ranks(request, 2, folder / "moved", flags, "--learners", "all", *AFTER_ONE_CYCLE)
    on_ranks(request, 3, folder / "moved", flags, "--learners", "2", *AFTER_ONE_CYCLE)
    return folder / "moved"


def test_three_ranks_compute_what_one_does(folder, on_three, case):
    assert_same_experiment(on_three / case, folder / "unbroken" / case)
    assert_same_gradients(on_three / case, folder / "unbroken" / case)


def test_a_run_paused_after_every_cycle_ends_identical(folder, flags, alone, case):
    run, pauses = folder / "paused" / case, 0
    while not (run / "summary.json").exists():
        try:
            train_here(alone, run, *flags[case], *AFTER_ONE_CYCLE)
        except Paused:
            pauses += 1
    assert pauses >= 3
    assert_identical(run, folder / "unbroken" / case)


@pytest.mark.slow
@pytest.mark.parametrize("case", cases(left_out=_ALIKE), indirect=True)
def test_a_run_paused_on_two_ranks_goes_on_with_three_and_then_one(folder, flags, moved, alone, capsys, case):
    assert json.loads((moved / case / "config.json").read_text())["ranks"] == 3
    train_here(alone, moved / case, *flags[case])
    assert "resuming" in capsys.readouterr().out
    assert_same_experiment(moved / case, folder / "unbroken" / case)
    assert_same_gradients(moved / case, folder / "unbroken" / case)


# Tapes serve only networks that the C kernel computes, and SMORL's is not one.
@pytest.mark.parametrize("case", cases(left_out=("smorl-online", "pixels")), indirect=True)
@pytest.mark.usefixtures("compiler")
def test_tapes_change_no_bit(folder, flags, taped, alone, monkeypatch, case):
    assert taped[case] >= metrics(folder / "unbroken" / case)[-1]["updates"] > 0
    monkeypatch.setattr(capture, "is_fused", lambda learner: False)
    assert taped_updates(alone, folder / "eager" / case, flags[case]) == 0
    assert_identical(folder / "eager" / case, folder / "unbroken" / case)


def test_fine_tuning_collects_only_after_pretraining(folder, flags):
    assert [row["env_steps"] > 0 for row in metrics(folder / "unbroken" / "fine-tuning")] == [False, False, True, True]
