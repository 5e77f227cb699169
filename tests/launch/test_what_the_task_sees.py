"""A task may be a machine: it is sent no action that the user has not asked for, and is always closed."""

import json
import signal
from collections import Counter

import gymnasium
import pytest

from commands import launch, python
from launch import evaluate as evaluate_command
from launch import train as train_command
from launch.cli.entry import HelpShown
from logged_tasks import LIMIT, LOG, LOGGED, Windowed, assert_all_closed, events, limited, most_open
from rl_modules import evaluate, train
from runs import KEYWORDS, TINY

pytestmark = pytest.mark.usefixtures("one_thread")
QUICK = KEYWORDS | {"warmup_episodes": 3, "symmetry": False}
FLAGS = [*TINY, "--env", LOGGED, "--warmup-episodes", "3", "--symmetry", "false"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return train(LOGGED, run_dir=tmp_path_factory.mktemp("finished"), **QUICK).run_dir


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv(LOG, str(tmp_path / "log"))
    return tmp_path / "log"


@pytest.mark.parametrize("env", [LOGGED, "logged_tasks:limited"])
def test_help_never_builds_the_task(log, alone, env):
    with pytest.raises(HelpShown, match="--batch-size"):
        train_command.main(alone, ["--env", env, "--help"])
    assert events(log) == []


@pytest.mark.parametrize("env", [LOGGED, "logged_tasks:limited"])
def test_printed_settings_mark_what_is_to_be_measured_and_are_right_about_the_rest(log, alone, capsys, tmp_path, env):
    flags = [*FLAGS, "--env", env, "--run-dir", str(tmp_path / "run")]

    def printed():
        capsys.readouterr()
        train_command.main(alone, [*flags, "--print-settings"])
        assert events(log) == []
        return json.loads(capsys.readouterr().out)

    before = printed()
    assert before["smallest_deviation"] == {"value": None, "from": "to be measured"}
    assert before["batch_size"] == {"value": 32, "from": "flag"}
    train_command.main(alone, flags)
    log.unlink()
    after = printed()
    assert after["smallest_deviation"]["from"] == "scales"
    known = {name: entry["value"] for name, entry in before.items() if entry["from"] != "to be measured"}
    assert len(known) > len(before) / 2
    assert known == {name: after[name]["value"] for name in known}


def test_a_finished_run_never_builds_the_task(finished, log, alone):
    assert train(LOGGED, run_dir=finished, **QUICK).finished
    train_command.main(alone, [*FLAGS, "--run-dir", str(finished)])
    assert events(log) == []


def test_an_evaluation_sends_only_the_actions_that_it_scores(finished, log, alone):
    evaluate(finished, LOGGED, episodes=2)
    own = [action for _, _, action in events(log, "action")]
    assert len(own) == 2 * LIMIT
    assert_all_closed(log)
    log.unlink()
    evaluate_command.main(alone, [str(finished), "--env", LOGGED, "--episodes", "2"])
    assert [action for _, _, action in events(log, "action")] == own + [[0, 0]] * 2 * LIMIT


@pytest.mark.parametrize(
    ("trouble", "flags", "status"),
    [
        ("0 0 none", [], 0),
        pytest.param("0 0 none", ["--buffer-size", "2"], 2, marks=pytest.mark.slow),
        pytest.param("0 400 error", [], 1, marks=pytest.mark.slow),
        (f"0 400 {signal.SIGTERM}", [], 75),
        pytest.param(f"0 400 {signal.SIGINT},{signal.SIGINT}", [], 130, marks=pytest.mark.slow),
        pytest.param(f"0 400 {signal.SIGHUP}", [], -signal.SIGHUP, marks=pytest.mark.slow),
    ],
)
def test_training_closes_every_copy_however_it_ends(tmp_path, trouble, flags, status):
    variables = {LOG: str(tmp_path / "log"), "TASK_TROUBLE": trouble}
    launch("train", *FLAGS, *flags, "--run-dir", tmp_path / "run", variables=variables, status=status)
    assert_all_closed(tmp_path / "log")


def test_a_terminated_evaluation_closes_every_copy(finished, tmp_path):
    variables = {LOG: str(tmp_path / "log"), "TASK_TROUBLE": f"0 30 {signal.SIGTERM}"}
    launch("evaluate", finished, "--env", LOGGED, variables=variables, status=-signal.SIGTERM)
    assert_all_closed(tmp_path / "log")


def test_a_call_that_is_refused_or_fails_to_close_a_copy_closes_the_rest(log, tmp_path, capsys):
    class Stubborn(gymnasium.Wrapper):
        def close(self):
            super().close()
            raise OSError("the port is gone")

    with pytest.raises(ValueError, match="cannot last 99"):
        train(limited, run_dir=tmp_path / "refused", env_kwargs={"max_episode_steps": 99}, **QUICK)
    assert train(lambda: Stubborn(limited()), run_dir=tmp_path / "run", **QUICK).finished
    assert "the port is gone" in capsys.readouterr().err
    assert_all_closed(log)


@pytest.mark.parametrize(
    ("allowed", "more"),
    [(1, {}), (3, {}), (1, {"method": "disk", "test_steps": 12, "recollect_episodes": 2, "pictures": False})],
)
def test_no_more_copies_are_open_than_allowed(log, tmp_path, allowed, more):
    settings = KEYWORDS | {"warmup_episodes": 3} | more
    result = train(LOGGED, run_dir=tmp_path / "run", envs_per_rank=allowed, **settings)
    evaluate(result.policy, LOGGED, episodes=5)
    assert most_open(log) == allowed
    assert_all_closed(log)


def test_ranks_on_one_core_share_its_copies(log, tmp_path):
    on_one_core = "import os, runpy; os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}); "
    script = on_one_core + "runpy.run_module('launch.train', run_name='__main__')"
    flags = [*FLAGS, "--n-test-rollouts", "40", "--run-dir", tmp_path / "run"]
    python("-c", script, *flags, ranks=2, variables={LOG: str(log)})
    opened = Counter(process for process, _, _ in events(log, "open"))
    assert min(opened.values()) == 16 // 2 + 1  # one more computes rewards, and rank 0 has others for its checks


@pytest.mark.slow
def test_a_video_counts_as_a_copy_and_changes_nothing(gl, log, tmp_path):
    settings = QUICK | {"envs_per_rank": 1, "n_epochs": 3}
    plain = train(LOGGED, run_dir=tmp_path / "plain", **settings)
    filmed = train(LOGGED, run_dir=tmp_path / "filmed", **settings | {"video": True, "video_every": 2})
    assert {file.stem for file in filmed.run_dir.glob("videos/*.png")} == {"epoch-2", "final"}
    assert most_open(log) == 1
    assert_all_closed(log)
    assert filmed.metrics[-1] | {"wall_seconds": 0} == plain.metrics[-1] | {"wall_seconds": 0}


@pytest.mark.parametrize(
    "env",
    [
        "logged_tasks:Windowed-v0",
        "logged_tasks:WindowedChild-v0",
        lambda: gymnasium.wrappers.TimeLimit(Windowed(), LIMIT),
        lambda render_mode="human": gymnasium.make("WindowedChild-v0", render_mode=render_mode),
    ],
)
def test_no_window_is_opened_by_default(finished, env):
    assert evaluate(finished, env, episodes=1)["Test/episode_length"] == LIMIT


def test_a_window_that_is_asked_for_is_opened(finished):
    with pytest.raises(AssertionError, match="no display"):
        evaluate(finished, "logged_tasks:Windowed-v0", episodes=1, env_kwargs={"render_mode": "human"})
