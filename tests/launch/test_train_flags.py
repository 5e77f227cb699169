import json
import re

import pytest

from commands import ROOT
from launch import evaluate, train
from launch.cli.entry import HelpShown
from launch.cli.train_flags import resolve
from mpi_utils.errors import BadInput
from rl_modules.run.registry import registered_methods


def values(line):
    return resolve(line.split()).values()


def test_the_reference_preset_is_the_published_one():
    published = {
        "n_epochs": 50, "n_cycles": 50, "n_batches": 40, "episodes_per_cycle": 2, "batch_size": 256, "gamma": 0.98,
        "buffer_size": 10**6, "relabel_percent": 0.8, "polyak": 0.95, "target_step": "cycle", "action_l2": 1,
        "hidden_size": 256, "hidden_layers": 3, "layer_norm": False, "symmetry": False, "moved_weight": 1,
        "exploration_noise": 0.2, "random_eps": 0.3, "lr_actor": 1e-3, "lr_critic": 1e-3, "relative_goal": False,
    }  # fmt: skip
    assert values("--env FetchPush --preset reference").items() >= published.items()


def test_a_flag_beats_the_preset_even_at_the_default_value():
    assert values("")["hidden_size"] != 256
    assert values("--hidden-size 256")["hidden_size"] == 256


@pytest.mark.parametrize(
    ("line", "plain"),
    [
        ("--batch_size=64 --relabel_percent 0.5", "--batch-size 64 --relabel-percent 0.5"),
        ("--video NO --layer-norm 0", "--video false --layer-norm false"),
        ("--buffer-size 1e5", "--buffer-size 100000"),
        ("--env FetchPickAndPlace-v4", "--env FetchPick"),
        ("--env-name FetchPush --replay-k 1 --cuda", "--env FetchPush --relabel-percent 0.5 --device cuda"),
        ("--noise-eps 0.7", "--exploration-noise 0.7"),
        ("--method gofar --noise True --noise-eps 0.5", "--method gofar --env-noise 0.5"),
        ("--noise yes", "--env-noise 1"),
        ("--method gcsl --relabel False", "--method gcsl --relabel-percent 0"),
        ("--method gcbc --relabel True", "--method gcbc --relabel_percent 0.5"),
        ("--device 0 --cuda False", "--device cpu"),
        ("--expert_percent 0.3", "--expert_percent 0.3 --random_percent 0.7 --online false"),
        ("--num-rollouts-per-mpi 7", "--episodes-per-cycle 7"),
    ],
)
def test_other_spellings_mean_the_same(line, plain):
    assert values(line) == values(plain) != values("")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--blended-percent 0.5 --method sac --preset reference", "needs rows that are relabelled"),
        ("--short-tests", "without --stop-at-success"),
        ("--blended-percent 0.5 --replay-strategy none", "needs rows that are relabelled"),
        ("--n-epoch 3", "'--n-epochs'"),
        ("--method dpdg", "'ddpg'"),
        ("--env fetchpush", "'FetchPush'"),
        ("--replay-strategy futur", "'future'"),
        ("--video maybe", "true or false"),
        ("--batch-size 0", "--batch-size: expected a whole number from 1"),
        ("--n-epochs 1.5", "whole number"),
        ("--gamma nan", "--gamma"),
        ("--env-kwargs [1]", "JSON object"),
        ("--seed", "expected one argument"),
        ("stray", "stray"),
        ("--replay-k 4 --relabel-percent 0.1", "contradicts"),
        ("--replay-k 4 --replay-strategy none", "relabels nothing"),
        ("--method gcsl --gamma 0.9", "--gamma has no meaning for offline --method gcsl"),
        ("--method gofar --noise-eps 0.5", "--noise-eps has no meaning for offline"),
        ("--offline-share 0.5", "no meaning for online"),
        ("--method gofar --threshold 0.1", "with --reward-type disc"),
        ("--disc_iter 3", "without --reward-type disc"),
        ("--dataset a --expert_percent 0.1", "with --dataset"),
        ("--expert_percent 0.6 --random_percent 0.6", "add up"),
        ("--symmetry sometimes", "expected true, false or discover"),
    ],
)
def test_mistakes_are_named(line, message):
    with pytest.raises(BadInput, match=message):
        values(line)


def help_for(line, flag="--help-all"):
    with pytest.raises(HelpShown) as shown:
        values(f"{line} {flag}")
    return " ".join(str(shown.value).split())


@pytest.mark.parametrize("name", registered_methods())
def test_help_lists_every_setting_of_the_chosen_method(name):
    shown, method = help_for(f"--method {name}"), registered_methods()[name]
    both = f"--method {name} --online true" + " --expert-percent 0.1" * method.takes_data
    assert all((f" --{key.replace('_', '-')} " in shown) for key in values(both).keys() - method.unused.keys())
    assert ("--expectile" in shown) == (name in ("gciql", "gcivl", "hawr", "hiql"))


@pytest.mark.parametrize("name", registered_methods())
def test_the_first_help_has_few_flags_and_names_the_rest(name):
    flags = set(re.findall(r"(--[a-z-]+) (?:[A-Z\[]|\S+\|)", help_for(f"--method {name}", "--help")))
    assert {"--env", "--method", "--run-dir", "--seed", "--config"} <= flags
    assert len(flags) <= 27
    assert "--help-all" in help_for(f"--method {name}", "--help")


def test_the_first_help_shows_the_settings_that_a_users_method_declares():
    shown = help_for(f"--method {ROOT}/docs/examples/foresight.py:METHOD", "--help")
    assert "--foresight-weight X" in shown
    assert "--resting-l2" not in shown


def test_help_gives_the_defaults_of_the_chosen_preset_and_task_with_rare_flags_last():
    for line, size in (
        ("", 192),
        ("--method tqc --preset reference --env FetchPush", 2048),
    ):
        assert f"transitions per update, in total over all ranks (default: {size})" in help_for(line)
    assert "updates per cycle (default: set by measuring the task)" in help_for("--env FetchPush")
    assert "(default: 0.0 0.5 0.5)" in help_for("--method hiql --env pointmaze-large-stitch-v0")
    shown = help_for("--batch-size 7")
    assert "(default: 192)" in shown
    assert shown.index("--lr-actor X") < shown.index("Rarely needed:") < shown.index("--noise-power X")


def test_printed_settings_say_where_each_value_came_from(tmp_path, alone, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text("gamma: 0.5\nseed: 3")
    train.main(alone, ["--config", "mine.yaml", "--seed", "4", "--expert-percent", "0.25", "--print-settings"])
    shown = json.loads(capsys.readouterr().out)
    assert {
        name: tuple(shown[name].values())
        for name in ("seed", "gamma", "hidden_size", "hidden_layers", "random_percent")
    } == {
        "seed": (4, "flag"),
        "gamma": (0.5, "config"),
        "hidden_size": (128, "method"),
        "hidden_layers": (3, "default"),
        "random_percent": (0.75, "implied"),
    }
    assert [path.name for path in tmp_path.iterdir()] == ["mine.yaml"]


def test_offline_presets_adapt_to_an_object_and_leave_the_published_ones_alone():
    names = ("n_step", "other_goal_percent", "conservative_weight", "data_moved_weight")
    expected = {
        "--env FetchPush": [6, 0.1, 0.1, 20],
        "--env FetchPush --n-step 2": [2, 0.1, 0.1, 20],
        "--env FetchPush --preset reference": [1, 0.5, 1, 1],
        "--env PointReach": [1, 0.5, 1, 1],
    }
    for line, wanted in expected.items():
        found = values(f"--method actionablemodel {line}")
        assert [found[name] for name in names] == wanted


def test_the_large_preset_is_fast_with_work_for_64_ranks():
    fast, large = (resolve(["--env", "PointReach", "--preset", name]).values() for name in ("fast", "large"))
    assert (large["episodes_per_cycle"], large["batch_size"] // 64, large["gamma"]) == (64, 64, fast["gamma"])
    for method in ("gofar", "outpace"):
        with pytest.raises(BadInput, match="--preset large is for online runs"):
            resolve(["--method", method, "--preset", "large"])


@pytest.mark.parametrize("task", ["PointReach", "FetchPush", "PointMaze_Medium-v3"])
def test_the_sample_efficient_preset_is_fast_with_fewer_steps_and_more_updates(task):
    fast, frugal = (resolve(["--env", task, "--preset", name]).values() for name in ("fast", "sample-efficient"))
    episodes = [each["n_epochs"] * each["n_cycles"] * each["episodes_per_cycle"] for each in (fast, frugal)]
    assert episodes[1] == pytest.approx(episodes[0] / 2, rel=0.1)
    assert (frugal["update_per_step"] * (fast["action_repeat"] or 1), frugal["gamma"]) == (2.5, fast["gamma"])
    assert frugal["warmup_episodes"] == min(60, fast["warmup_episodes"])
    with pytest.raises(BadInput, match="--preset sample-efficient is for online runs"):
        resolve(["--method", "gofar", "--preset", "sample-efficient"])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--json runs/a", True),
        ("runs/a --json", True),
        ("--json --episodes 3 runs/a", True),
        ("--json no runs/a", False),
    ],
)
def test_a_switch_may_stand_before_a_path(line, expected):
    flags = evaluate.parser().parse(line.split())
    assert (flags.policy, flags.json) == ("runs/a", expected)
