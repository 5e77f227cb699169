"""rl_modules.RecordEpisodes."""

import signal

import gymnasium
import numpy as np
import pytest

import rl_modules
from commands import python
from logged_tasks import LIMIT, LOGGED
from offline_data import formats, native
from rl_modules.data.checks import fitted
from rl_modules.envs.task import Task


def play(env, steps, action=(0.5, -0.25)):
    seen = [env.reset(seed=steps)[0]]
    return seen + [env.step(np.array(action, np.float32))[0] for _ in range(steps)]


def test_episodes_are_stored_as_they_were_played_and_later_ones_are_added(tmp_path):
    with rl_modules.RecordEpisodes(gymnasium.make(LOGGED), tmp_path) as env:
        seen = play(env, LIMIT)
        play(env, 3)
        play(env, 5)
        env.discard()
        assert formats.read(tmp_path).episodes.lengths.tolist() == [LIMIT, 3]
    with rl_modules.RecordEpisodes(gymnasium.make(LOGGED), tmp_path) as env:
        play(env, 2)
    native.verify(tmp_path)
    episodes = native.read(tmp_path).episodes
    assert episodes.lengths.tolist() == [LIMIT, 3, 2]
    np.testing.assert_array_equal(episodes.obs[: LIMIT + 1], [each["observation"] for each in seen])
    np.testing.assert_array_equal(episodes.goal[0], seen[0]["desired_goal"])
    np.testing.assert_array_equal(episodes.action[episodes.step_rows()], [[0.5, -0.25]] * (LIMIT + 5))


def test_a_kill_loses_only_the_episode_under_way(tmp_path):
    script = f"""
import os, gymnasium, rl_modules
env = rl_modules.RecordEpisodes(gymnasium.make("{LOGGED}"), "{tmp_path}")
for steps in ({LIMIT}, {LIMIT}, 4):
    env.reset()
    for _ in range(steps):
        env.step(env.action_space.sample())
os.kill(os.getpid(), 9)"""
    python("-c", script, status=-signal.SIGKILL)
    assert formats.read(tmp_path).episodes.lengths.tolist() == [LIMIT, LIMIT]
    with rl_modules.RecordEpisodes(gymnasium.make(LOGGED), tmp_path) as env:
        play(env, 1)
    assert native.read(tmp_path).episodes.lengths.tolist() == [LIMIT, LIMIT, 1]


@pytest.mark.parametrize(("make", "action"), [(gymnasium.make, 1), (rl_modules.make_env, np.array([0.0, 1.0]))])
def test_a_task_without_a_goal_keeps_its_rewards_endings_and_discrete_actions(tmp_path, make, action):
    with rl_modules.RecordEpisodes(make("CartPole-v1"), tmp_path) as env:
        env.reset(seed=0)
        while not env.step(action)[2]:
            pass
    episodes = fitted(formats.read(tmp_path), Task("CartPole-v1")).episodes
    assert episodes.terminated.tolist() == [True]
    assert episodes.reward[:-1].tolist() == [1] * episodes.steps
    assert episodes.action[:-1].tolist() == [[0, 1]] * episodes.steps


def test_a_flat_recording_gets_the_goals_that_the_run_names(tmp_path):
    with rl_modules.RecordEpisodes(gymnasium.make("Reacher-v5"), tmp_path) as env:
        seen = np.array(play(env, 4))
    task = Task("Reacher-v5", {"goal_from": {"achieved": "4:6+8:10", "desired": "4:6", "radius": 0.02}})
    episodes = fitted(formats.read(tmp_path), task).episodes
    np.testing.assert_allclose(episodes.achieved, seen[:, 4:6] + seen[:, 8:10], atol=1e-6)
    np.testing.assert_allclose(episodes.goal, seen[:, 4:6], atol=1e-6)


def test_a_folder_that_holds_anything_else_is_left_alone(tmp_path):
    (tmp_path / "mine" / "recorded").mkdir(parents=True)
    (tmp_path / "mine" / "recorded" / "notes.txt").write_text("keep")
    with pytest.raises(ValueError, match="not a recording"):
        rl_modules.RecordEpisodes(gymnasium.make(LOGGED), tmp_path / "mine")
    assert (tmp_path / "mine" / "recorded" / "notes.txt").read_text() == "keep"
    with rl_modules.RecordEpisodes(gymnasium.make(LOGGED), tmp_path / "data") as env:
        play(env, 1)
    with pytest.raises(ValueError, match=r"observations of 2.*observations of 5"):
        rl_modules.RecordEpisodes(gymnasium.make(LOGGED, width=5), tmp_path / "data")
