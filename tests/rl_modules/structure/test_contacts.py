"""Finding the hand and the object with no names, and steering the one to the other."""

import json

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import FrameStackObservation

import rl_modules as rl
from commands import FIXTURES, launch, metrics
from far_puck import FarPuck
from her_modules.movement import has_moved, travels
from rl_modules.acting.behaviours import idle
from rl_modules.acting.rollout import play
from rl_modules.engine.loop import Loop
from rl_modules.envs.functions import hosting
from rl_modules.envs.task import Task
from rl_modules.run.context import RunContext
from rl_modules.run.registry import build_plan
from rl_modules.run.resolve import resolve
from rl_modules.structure.contacts import steering
from runs import KEYWORDS, assert_identical

pytestmark = pytest.mark.usefixtures("one_thread")
PUCK = "far_puck:FarPuck-v0"


def warmed_up(world, env, **settings):
    """What the warm-up found, and its episodes."""
    loop = Loop(build_plan(RunContext(resolve({"env": env} | settings), world)), world, 1)
    for _ in zip(
        range(sum(each.cycles for each in loop.plan.stages if each.name == "warm-up")), loop.run(), strict=False
    ):
        pass
    return loop.plan.contacts, loop.plan.buffers()[0].episodes


def moved_lately(episodes):
    return has_moved(*travels(episodes))[-20:].mean()


@pytest.mark.parametrize(("units", "hand"), [(False, [0, 1, 2]), (True, [1, 2, 4])])
def test_the_hand_is_found_in_any_order_and_units_and_meets_the_object(alone, units, hand):
    found, episodes = warmed_up(alone, PUCK, env_kwargs={"units": units})
    assert found.hand.columns.tolist() == hand
    assert len(episodes) == 140
    assert moved_lately(episodes) > 0.7
    assert moved_lately(warmed_up(alone, PUCK, env_kwargs={"units": units}, steer=0)[1]) < 0.1


def test_of_stacked_frames_the_newest_gives_the_hand_and_the_object(alone):
    with hosting(lambda: FrameStackObservation(gymnasium.make(PUCK), 2)) as stacked:  # the oldest comes first
        found, episodes = warmed_up(alone, stacked)
    newest = episodes.sizes.obs // 2
    assert found.hand.columns[found.hand.axes].tolist() == [newest, newest + 1, newest + 2]
    assert (found.touches.anchors[found.touches.slope > 0.5] >= newest).all()


def test_an_arm_is_steered_by_torques(alone):
    found, episodes = warmed_up(alone, "arm:Arm-v0")
    assert found.hand.columns[found.touches.matters.argmax()] in (10, 11)  # the tip, and not a joint
    assert moved_lately(episodes) > 0.7 > 2 * moved_lately(warmed_up(alone, "arm:Arm-v0", steer=0)[1])


@pytest.mark.slow
def test_a_gripper_is_no_part_of_the_hand(alone):
    found, _ = warmed_up(alone, "FetchPick")
    assert found.hand.free_motors(found.touches.matters).tolist() == [False, False, False, True]


def test_rare_feats_are_played_again(alone, monkeypatch):
    task, (found, _) = Task(PUCK), warmed_up(alone, PUCK, warmup_episodes=200)
    monkeypatch.setattr(steering, "_HANDLED", 0)
    carried = {}
    for share in (0, 1):
        monkeypatch.setattr(steering, "_AGAIN", share)
        played = play(task, steering.steered(idle(task.spec), found, 1), 0, "test", range(30))
        carried[share] = np.median(played.episodes.displacement())
    assert carried[0] < 0.06 < carried[1] / 3  # the success radius


def test_without_an_object_nothing_is_steered(alone):
    found, episodes = warmed_up(alone, "PointMaze_UMaze-v3", warmup_episodes=40)
    assert found.findings["has_object"] is False
    actions = episodes.action[episodes.span(39)][:-1]
    assert len(np.unique(actions, axis=0)) == len(actions)


class Noisy(FarPuck):
    def observe(self):
        return {
            key: seen + self.np_random.normal(0, 0.002, seen.shape) * (key != "desired_goal")
            for key, seen in super().observe().items()
        }


gymnasium.register("NoisyPuck-v0", Noisy, max_episode_steps=35)


def test_noise_in_the_sensors_does_not_hide_the_object(alone):
    assert moved_lately(warmed_up(alone, "NoisyPuck-v0")[1]) > 0.6


def test_a_resume_keeps_what_was_found_and_says_it(tmp_path, capsys):
    settings = KEYWORDS | {"warmup_episodes": 100, "episodes_per_cycle": 12, "quiet": False}
    rl.train(PUCK, run_dir=tmp_path / "whole", **settings | {"n_epochs": 2})
    for epochs in (1, 2):
        capsys.readouterr()
        result = rl.train(PUCK, run_dir=tmp_path / "resumed", **settings | {"n_epochs": epochs})
    assert "the hand is at [0, 1, 2] in the observation, and is steered to where" in capsys.readouterr().out
    assert_identical(tmp_path / "whole", tmp_path / "resumed")
    assert result.policy.inputs.differences.matrix.any()


@pytest.mark.slow
def test_what_is_found_is_the_same_on_any_ranks(tmp_path):
    for ranks in (1, 3):
        flags = ["--n-epochs", "1", "--n-cycles", "1", "--n-test-rollouts", "3", "--video", "false", "--curve", "false"]
        launch("train", "--env", PUCK, *flags, "--run-dir", tmp_path / str(ranks), ranks=ranks)
    one, three = (rl.load_policy(tmp_path / ranks).inputs.differences.matrix for ranks in "13")
    assert one.any()
    assert one.equal(three)


@pytest.mark.parametrize(("method", "env"), [("outpace", PUCK), ("ecrl", "PushCubes-v0")])
def test_other_methods_can_be_steered(alone, method, env):
    found, _ = warmed_up(alone, env, method=method, steer=0.5, warmup_episodes=100)
    assert found.touches


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_a_far_object_is_learned_with_steering_and_not_without(tmp_path, seed):
    settings = {"seed": seed, "n_epochs": 3, "stop_at_success": 0.9, "hidden_size": 64, "video": False, "curve": False}
    for steer in (0.5, 0):
        rl.train(PUCK, run_dir=tmp_path / str(steer), steer=steer, short_tests=False, **settings)
    assert metrics(tmp_path / "0.5")[-1]["Test/success_rate"] >= 0.9
    assert metrics(tmp_path / "0")[-1]["Test/success_rate"] < 0.2


def test_the_record_of_a_run_with_settings_that_are_gone_still_serves_as_a_config():
    recorded = json.loads((FIXTURES / "run-v1-no-rewards" / "config.json").read_text())["settings"]
    assert "late_from" in recorded
    assert resolve({"config": FIXTURES / "run-v1-no-rewards"}).values()["batch_size"] == recorded["batch_size"]
