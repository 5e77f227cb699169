"""What one physical machine is sent under --robot true, and what the run keeps of it."""

import signal

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rl_modules
from commands import launch, metrics
from logged_tasks import LIMIT, LOG, LOGGED, Logged, assert_all_closed, events
from rl_modules.data.replay import read_replay
from runs import assert_identical

SMALL = {"robot": True, "warmup_episodes": 3, "n_cycles": 4, "n_epochs": 2, "update_per_step": 0.5, "hidden_size": 16}
SMALL |= {"curve": False}
FLAGS = [part for name, value in SMALL.items() for part in (f"--{name.replace('_', '-')}", str(value).lower())]
EPISODES = 3 + 4 * 2

pytestmark = pytest.mark.usefixtures("one_thread")


class Watched(gymnasium.Wrapper):
    """Counts what reaches the machine, and loses the connection at the action numbered `drops_at`."""

    def __init__(self, env, calls, drops_at=None):
        super().__init__(gymnasium.wrappers.TimeLimit(env, LIMIT))
        self.calls, self.drops_at = calls, drops_at
        calls.append("open")

    def reset(self, **arguments):
        self.calls.append("reset")
        return super().reset(**arguments)

    def step(self, action):
        if self.calls.count("step") == self.drops_at:
            raise ConnectionResetError("the cable is out")
        self.calls.append("step")
        return super().step(action)

    def close(self):
        self.calls.append("close")


def flat():
    def observation(seen):
        return np.hstack([seen["observation"], seen["desired_goal"]])

    return gymnasium.wrappers.TransformObservation(Logged(), observation, spaces.Box(-np.inf, np.inf, (4,)))


@pytest.mark.parametrize(
    ("build", "flags", "resets_at_rest"),
    [(Logged, {}, 1), (flat, {"achieved_goal": "0:2", "desired_goal": "2:4", "success_radius": 0.3}, 1), (flat, {}, 0)],
)
def test_it_is_opened_once_and_sent_nothing_but_its_episodes(tmp_path, build, flags, resets_at_rest):
    calls = []
    result = rl_modules.train(lambda: Watched(build(), calls), run_dir=tmp_path, **SMALL, **flags)
    assert calls == ["open", *["reset"] * resets_at_rest, *["reset", *["step"] * LIMIT] * EPISODES, "close"]
    assert result.finished
    for row in result.metrics:
        assert (row["Test/episodes"], row["Test/env_return"]) == (4, pytest.approx(row["Train/env_return"]))


def test_an_evaluation_that_is_asked_for_is_played(tmp_path):
    calls = []
    rl_modules.train(lambda: Watched(Logged(), calls), run_dir=tmp_path, **SMALL, n_test_rollouts=3)
    assert calls.count("step") == LIMIT * (EPISODES + 2 * 3)


@pytest.mark.parametrize("command", [("evaluate",), ("generate", "--episodes", "2", "--policy")])
def test_its_policy_is_not_played_by_several_ranks(tmp_path, command):
    rl_modules.train(lambda: Watched(Logged(), []), run_dir=tmp_path / "run", **SMALL)
    log = tmp_path / "log"
    done = launch(
        *command, tmp_path / "run", "--env", LOGGED, ranks=2, status=2, variables={LOG: str(log)}, cwd=tmp_path
    )
    assert "each rank would open the machine" in done.stderr
    assert not log.exists()


def test_exploration_is_smooth_and_starts_small(tmp_path):
    flags = SMALL | {"warmup_episodes": 40, "n_epochs": 1}
    rl_modules.train(lambda: Watched(Logged(), []), run_dir=tmp_path, **flags)
    actions = read_replay(tmp_path).episodes.action.reshape(-1, LIMIT + 1, 2)[:40, :-1]
    assert abs(actions[0]).max() < 0.4 < 0.7 < abs(actions[20:]).max()
    assert abs(np.diff(actions, axis=1)).mean() < 0.45  # uniform actions differ by 0.67


def test_ctrl_c_stops_the_actions_and_keeps_the_episode_so_far(tmp_path):
    command, log, steps = ("train", "--env", LOGGED, *FLAGS, "--run-dir", tmp_path / "run"), tmp_path / "log", 54
    trouble = {LOG: str(log), "TASK_TROUBLE": f"0 {steps} {signal.SIGINT.value}"}
    assert "paused: by SIGINT" in launch(*command, variables=trouble, status=75).stderr
    sent = events(log, "action")
    assert len(sent) == steps
    assert_all_closed(log)
    kept = read_replay(tmp_path / "run").episodes
    assert kept.lengths.tolist() == [LIMIT] * 5 + [4]
    np.testing.assert_allclose(kept.action[kept.step_rows()], [action for _, _, action in sent])
    launch(*command)
    assert [row["Test/episodes"] for row in metrics(tmp_path / "run")] == [4, 4]


@pytest.mark.parametrize(("steps", "flags"), [(15, {}), (50, {}), (74, {"n_test_rollouts": 2})])
def test_a_dropped_connection_pauses_and_loses_no_episode(tmp_path, steps, flags):
    calls, drops_at = [], [steps]

    def build():
        return Watched(Logged(), calls, *drops_at)

    assert not rl_modules.train(build, run_dir=tmp_path, save_minutes=99, **SMALL, **flags).finished
    assert calls[-1] == "close"
    assert read_replay(tmp_path).episodes.steps == (70 if flags else steps)  # the rest were the evaluation's
    drops_at.clear()
    assert rl_modules.train(build, run_dir=tmp_path, save_minutes=99, **SMALL, **flags).finished


def test_a_connection_that_drops_between_episodes_changes_nothing(tmp_path):
    drops_at = [50]

    def build():
        return Watched(Logged(), [], *drops_at)

    assert not rl_modules.train(build, run_dir=tmp_path / "paused", **SMALL).finished
    drops_at.clear()
    for name in ("paused", "whole"):
        rl_modules.train(build, run_dir=tmp_path / name, **SMALL)
    assert_identical(tmp_path / "paused", tmp_path / "whole")


class TakenOver(Logged):
    """A person always steers the same way, which no goal would teach."""

    def step(self, action):
        *outcome, info = super().step(taken := np.array([0.05, -0.08], np.float32))
        return *outcome, info | {"intervention": taken, "is_success": True}


def test_an_intervention_is_stored_followed_and_no_success(tmp_path):
    result = rl_modules.train(lambda: Watched(TakenOver(), []), run_dir=tmp_path, **SMALL | {"update_per_step": 10})
    kept = read_replay(tmp_path).episodes
    np.testing.assert_allclose(kept.action[kept.step_rows()], [[0.05, -0.08]] * kept.steps)
    assert (result.metrics[-1]["Test/intervened"], result.metrics[-1]["Test/success_rate"]) == (1, 0)
    seen = {"observation": kept.obs, "achieved_goal": kept.achieved, "desired_goal": kept.goal}
    assert abs(result.policy(seen) - [0.05, -0.08]).mean() < 0.03


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"method": "outpace"}, "is for online runs of DDPG"),
        ({"method": "gcbc"}, "Give any data as --demos"),
        ({"episodes_per_cycle": 2}, "plays one episode and then learns"),
        ({"do_nothing": True}, "--n-test-rollouts"),
        ({"env": "logged_tasks:OwnClock"}, "declares the length of its episodes"),
        ({"robot": False, "n_test_rollouts": 0}, "at least 1"),
    ],
)
def test_what_a_robot_cannot_do_is_refused_before_any_action(tmp_path, monkeypatch, flags, message):
    monkeypatch.setenv(LOG, str(tmp_path / "log"))
    with pytest.raises(ValueError, match=message):
        rl_modules.train(run_dir=tmp_path / "run", **{"env": LOGGED, "robot": True} | flags)
    assert not events(tmp_path / "log", "action")
