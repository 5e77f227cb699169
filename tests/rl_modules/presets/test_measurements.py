"""The `fast` preset follows from what a task does, and not from what it is called."""

import gymnasium
import numpy as np
import pytest
import torch
from disguised import Disguised
from scipy.spatial.transform import Rotation

import rl_modules as rl
from rl_modules.networks.goal_gap import GoalGap
from rl_modules.presets.measurements import measure
from rl_modules.run.context import RunContext
from rl_modules.run.registry import build_plan
from rl_modules.run.resolve import resolve
from runs import KEYWORDS
from satellite import Satellite, product
from symmetric_tasks import Glider

LENGTHS = ("moved_distance", "smallest_deviation")


@pytest.mark.parametrize(("name", "disguise"), [("FetchPush", "Shove"), ("FetchPick", "Carry")])
def test_a_task_in_disguise_gets_the_same_settings_in_its_own_units(name, disguise):
    assert gymnasium.spec(f"{disguise}-v0").entry_point is Disguised
    plain, disguised = (resolve({"env": env}).values() for env in (name, f"disguised:{disguise}-v0"))
    assert [plain[key] for key in LENGTHS] == [0.05, 0.01]
    assert disguised == plain | {"env": disguised["env"]} | {key: round(1000 * plain[key]) for key in LENGTHS}


@pytest.mark.parametrize(("env", "has_object"), [("disguised:Shove-v0", True), ("PointUMaze-v0", False)])
def test_outpace_steers_to_the_object_of_any_task_that_has_one(env, has_object):
    assert bool(resolve({"env": env, "method": "outpace"}).values()["steer"]) == has_object


@pytest.mark.parametrize("method", ["gofar", "gcsl", "gciql", "hiql", "hawr"])
def test_an_offline_method_standardises_its_inputs_in_the_tasks_own_units(method):
    envs = ("FetchPush", "disguised:Shove-v0")
    metres, millimetres = (resolve({"env": env, "method": method}).values()["smallest_deviation"] for env in envs)
    assert millimetres == round(1000 * metres) > 0


@pytest.mark.parametrize(("repeat", "steps"), [(1, 35), (2, 25), (5, 10)])
def test_a_short_time_limit_is_left_whole_for_the_hand_to_reach_the_object(repeat, steps):
    assert resolve({"env": "FetchPush", "action_repeat": repeat}).values()["episode_steps"] == steps


class Dial(Glider):
    """The goal's second column is an angle."""

    def compute_reward(self, achieved_goal, desired_goal, info):
        gap = achieved_goal - desired_goal
        return (np.hypot(gap[..., 0], 2 * np.sin(gap[..., 1] / 2)) < 0.2) - 1.0


class Thrifty(Satellite):
    """Its reward charges for the fuel that `info` reports, so it cannot be asked about goals alone."""

    def step(self, action):
        self.attitude = product(self.attitude, [*np.sin(0.1) * action / np.linalg.norm(action), np.cos(0.1)])
        info = {"fuel": float(abs(action).mean()), "is_success": False}
        return self.observe(), float(self.compute_reward(self.attitude, self.goal, info)), False, False, info

    def compute_reward(self, achieved_goal, desired_goal, info):
        return super().compute_reward(achieved_goal, desired_goal, info) - 0.1 * info["fuel"]


gymnasium.register("Dial-v0", Dial, max_episode_steps=10)
gymnasium.register("Thrifty-v0", Thrifty, max_episode_steps=10)


@pytest.mark.parametrize(
    ("name", "rotations"),
    [
        ("HandManipulateBlock-v1", ("quaternion:3",)),
        ("Dial-v0", ("angle:1",)),
        ("Glider-v0", ()),
        ("satellite:Satellite-v0", ("unsigned-quaternion:0",)),
        ("Thrifty-v0", ("quaternion:0",)),
    ],
)
def test_rotations_in_goals_are_recognised(name, rotations):
    assert measure(name, {}, 1).rotations == rotations


@pytest.mark.parametrize(("name", "radians"), [("satellite:Satellite-v0", 0.2), ("HandManipulateEggRotate-v1", 0.1)])
def test_the_success_radius_of_a_quaternion_is_measured_between_unit_ones(name, radians):
    assert measure(name, {}, 1).radius == pytest.approx(2 * np.sin(radians / 4), rel=0.01)


def test_an_object_in_the_hand_is_turned_a_little_at_a_time():
    values = resolve({"env": "HandManipulateEggRotate-v1"}).values()
    assert (values["aim_within"], values["episode_steps"], values["update_per_step"]) == (0.6, 80, None)
    assert (values["smallest_deviation"], values["moved_distance"]) == (0.01, 0.05)


def test_the_networks_see_how_high_an_object_is_lifted(alone):
    plan = build_plan(RunContext(resolve({"env": "FetchPick"}), alone))
    height = plan.policy.inputs.standardise["obs"]
    height.mean[5], height.deviation[5] = 0.43, 0.05  # as in a run, whose object mostly lies on the table
    obs = torch.zeros(2, 25)
    obs[:, 5] = torch.tensor([0.82, 0.87])  # the highest goal, and 5 cm below it
    assert height(obs)[:, 5].diff().item() == pytest.approx(1, abs=1e-3)


@pytest.mark.usefixtures("one_thread")
def test_a_saved_policy_keeps_its_rotations(tmp_path):
    gap = rl.train("Dial-v0", run_dir=tmp_path, clip_range=1e6, **KEYWORDS).policy.inputs
    obs, achieved, turn = torch.zeros(1, 4), torch.zeros(1, 2), torch.tensor([[0, 2 * np.pi]])
    torch.testing.assert_close(
        gap(obs, achieved, achieved)[:, 6:8], gap(obs, achieved, turn)[:, 6:8], atol=1e-4, rtol=0
    )
    assert rl.load_policy(tmp_path).inputs.settings.goal_rotations == ("angle:1",)


@pytest.mark.usefixtures("one_thread")
def test_a_saved_policy_acts_for_a_far_goal_as_for_its_sub_goal(tmp_path):
    rl.train("Glider-v0", run_dir=tmp_path, aim_within=0.5, **KEYWORDS)
    achieved = np.tile([3.0, -2.0], (3, 1))
    goals = achieved + np.array([[2.0], [0.5], [0.25]]) * [0.6, 0.8]
    seen = {"observation": np.zeros((3, 4)), "achieved_goal": achieved, "desired_goal": goals}
    far, at_the_limit, near = rl.load_policy(tmp_path)(seen)
    np.testing.assert_allclose(far, at_the_limit, atol=1e-6)
    assert abs(near - at_the_limit).max() > 1e-4


def test_the_gap_between_rotations_is_the_rotation_that_is_left():
    first, second = Rotation.random(5, rng=0), Rotation.random(5, rng=1)
    achieved, goal = (torch.tensor(each.as_quat(scalar_first=True)) for each in (first, second))
    left = Rotation.from_quat(GoalGap(["quaternion:0"], 4)(achieved, goal).numpy(), scalar_first=True)
    assert (left * first).approx_equal(second).all()
    achieved, goal = (torch.tensor([[7, np.cos(a), np.sin(a), a]]) for a in (3.0, -3.0))
    turn = 2 * np.pi - 6
    np.testing.assert_allclose(
        GoalGap(["circle:1", "angle:3"], 4)(achieved, goal), [[0, np.cos(turn), np.sin(turn), turn]]
    )
    with pytest.raises(ValueError, match="must fit a goal of 4"):
        GoalGap(["quaternion:1"], 4)


@pytest.mark.parametrize(
    ("env", "repeat"),
    [("MetaWorld/coffee-pull-v3", 4), ("PointMaze_Medium-v3", 4), ("AntMaze_UMaze-v5", None), ("FetchPush", None)],
)
def test_actions_are_held_where_they_act_slowly_and_there_is_time(env, repeat):
    assert resolve({"env": env}).values()["action_repeat"] == repeat


@pytest.mark.parametrize(
    ("given", "repeat"), [({"action_repeat": 1}, 1), ({"env_kwargs": {"steps_per_action": 2}}, 2), ({}, 4)]
)
def test_the_users_own_repeat_holds_and_the_discount_follows_it(alone, given, repeat):
    settings = resolve({"env": "MetaWorld/push-v3"} | given)
    assert RunContext(settings, alone).task.spec.horizon == 200 // repeat
    assert settings.values()["gamma"] == pytest.approx(1 - 2.5 * repeat / 200, abs=1e-3)


def test_the_policys_penalties_follow_the_size_of_the_reward():
    sparse, dense = (resolve({"env": f"FetchPush{kind}-v4"}).values() for kind in ("", "Dense"))
    for name in ("action_l2", "resting_l2", "imitation"):
        assert 0.1 < dense[name] / sparse[name] < 0.25  # the metres from the block to its goal
