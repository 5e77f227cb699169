"""--demos and --init-policy: what a run starts with, and what it keeps."""

import json

import gymnasium
import numpy as np
import pytest

import rl_modules
from commands import ROOT, launch, python
from her_modules.episodes import Episodes
from logged_tasks import LIMIT, LOGGED
from rl_modules.data.demonstrations import load_demonstrations, with_held_actions
from rl_modules.data.options import DataColumns
from rl_modules.envs.task import Task
from rl_modules.networks.close_columns import earlier_frames
from runs import SMALL_STEPS, TINY, assert_identical, assert_same_gradients

FLAGS = {"hidden_size": 32, "batch_size": 64, "n_cycles": 2, "n_test_rollouts": 40, "video": False, "curve": False}

pytestmark = pytest.mark.usefixtures("one_thread")


def record(folder, good, poor=0):
    with rl_modules.RecordEpisodes(gymnasium.make(LOGGED), folder) as env:
        for episode in range(good + poor):
            seen, ended = env.reset(seed=episode)[0], False
            while not ended:
                way = (seen["desired_goal"] - seen["achieved_goal"]) * (2 if episode < good else -2)
                seen, _, _, ended, _ = env.step(way.clip(-1, 1))
    return [str(folder)]


def scores(result):
    return [row["Test/success_rate"] for row in result.metrics]


@pytest.mark.parametrize("method", ["ddpg", pytest.param("sac", marks=pytest.mark.slow)])
def test_the_clone_follows_the_good_episodes_and_is_not_lost(tmp_path, method):
    """The critic cannot learn here, so all that the policy knows is from the demonstrations."""
    demos = record(tmp_path / "demos", good=10, poor=20)
    result = rl_modules.train(LOGGED, method, tmp_path / "run", demos=demos, n_epochs=2, lr_critic=0, **FLAGS)
    assert result.metrics[0]["env_steps"] == 0
    assert min(scores(result)) >= 0.85

    flags = FLAGS | {"init_policy": str(tmp_path / "run"), "critic_warmup": 0, "lr_critic": 0, "n_epochs": 2}
    del flags["hidden_size"]
    held, free = (
        scores(rl_modules.train(LOGGED, method, tmp_path / name, **flags, **more))
        for name, more in (("held", {}), ("free", {"guidance": 0}))
    )
    assert min(held) >= 0.85 > 0.5 > free[-1]


def test_a_run_resumes_exactly_and_refuses_other_demonstrations(tmp_path):
    flags = FLAGS | {"demos": record(tmp_path / "demos", 3), "buffer_size": 100, "n_test_rollouts": 2}
    for name, epochs in (("whole", 2), ("resumed", 1), ("resumed", 2)):
        rl_modules.train(LOGGED, run_dir=tmp_path / name, n_epochs=epochs, **flags)
    assert_identical(tmp_path / "resumed", tmp_path / "whole")
    record(tmp_path / "demos", 1)
    with pytest.raises(ValueError, match="data"):
        rl_modules.train(LOGGED, run_dir=tmp_path / "whole", n_epochs=2, **flags)


@pytest.mark.slow
def test_two_ranks_learn_from_demonstrations(tmp_path):
    flags = ["--env", LOGGED, "--demos", *record(tmp_path / "demos", 10), "--learners", "all", "--lr-critic", 0]
    flags += ["--n-epochs", 1, "--n-cycles", 2, "--video", "false", "--run-dir", tmp_path / "run"]
    assert ", solved: " in launch("train", *flags, ranks=2).stdout


@pytest.mark.slow
def test_two_ranks_compute_what_one_does_from_demonstrations(tmp_path):
    flags = [*TINY, *SMALL_STEPS, "--env", LOGGED, "--demos", *record(tmp_path / "demos", 5), "--learners", "all"]
    for ranks in (1, 2):
        launch("train", *flags, "--n-batches", 100, "--run-dir", tmp_path / str(ranks), ranks=ranks)
    assert_same_gradients(tmp_path / "2", tmp_path / "1")


@pytest.mark.slow
def test_pick_and_place_in_20k_steps(tmp_path):
    """Without demonstrations it scores 0 for several times as long."""
    shown = python(ROOT / "docs/results/demonstrations.py", tmp_path, 0, "pick-place", 20_000, "good", timeout=280)
    assert json.loads(shown.stdout.splitlines()[-1])["success"] >= 0.75


def episode_of(obs, action):
    columns = {"obs": obs, "achieved": obs, "goal": obs, "action": action}
    return Episodes.packed(columns, [len(obs) - 1], [True])


def test_a_held_action_is_the_mean_of_its_steps():
    held = with_held_actions(episode_of(np.arange(6.0)[:, None], np.array([[1.0], [3], [5], [7], [9], [0]])), 2)
    assert held.lengths.tolist() == [3, 2]
    assert held.obs.ravel().tolist() == [0, 2, 4, 5, 1, 3, 5]
    assert held.action.ravel().tolist() == [2, 6, 9, 0, 4, 8, 0]


def test_the_columns_of_an_earlier_frame_are_told():
    path = np.random.default_rng(0).random(9)
    obs = np.column_stack([path[1:], path[:-1], path[1:], np.ones(8), np.ones(8)])
    assert earlier_frames(episode_of(obs, obs)).tolist() == [False, True, False, False, False]


def test_demonstrations_of_held_actions_are_not_held_twice(tmp_path, alone):
    (folder,) = record(tmp_path, 1)
    manifest = json.loads((tmp_path / "manifest.json").read_text()) | {"env_kwargs": {"steps_per_action": 2}}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    (part,) = load_demonstrations([folder], DataColumns(), Task(LOGGED, {"steps_per_action": 2}), alone, [])
    assert part.episodes.lengths.tolist() == [LIMIT]
    with pytest.raises(ValueError, match="--action-repeat 2"):
        load_demonstrations([folder], DataColumns(), Task(LOGGED), alone, [])
