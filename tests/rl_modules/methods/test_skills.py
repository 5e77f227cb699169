from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpi_utils.errors import BadInput
from rl_modules.acting import skill_scores as scores
from rl_modules.acting.behaviours import idle, uniform
from rl_modules.acting.rollout import play
from rl_modules.envs.task import Task
from rl_modules.methods.disk.neighbours import NeighbourReward, NeighbourSettings, kth_nearest, ramp
from rl_modules.run.resolve import resolve

PROJECTED = {"projected": True, "max_episode_steps": 5}


@given(st.integers(0, 2**32), st.integers(1, 40), st.integers(1, 5), st.integers(1, 6))
def test_the_nearest_neighbour_distance_is_that_of_a_sort(seed, count, k, width):
    points, members = np.split(np.random.default_rng(seed).normal(size=(7 + count, width)), [7])
    distances = np.sort(np.linalg.norm(points[:, None] - members, axis=2), 1)
    np.testing.assert_allclose(kth_nearest(points, members, k), distances[:, min(k, count) - 1])


def skills_in_turn(scale=1.0, **settings):
    """Yields the reward in the middle of each of four skills, on fixed data, and a batch of features."""
    reward, rng = NeighbourReward(NeighbourSettings(**settings), 2, 10), np.random.default_rng(0)
    for skill in range(4):
        earlier, recent, batch = scale * rng.normal(size=(3, 600, 2))
        reward.begin_skill(earlier if skill else None, rng)
        reward.begin_cycle(0.5, rng)
        if skill == 1:
            reward.scale_diversity_to(batch)
        reward.remember(recent)
        reward.measure(batch)
        yield reward, batch


def test_the_first_skill_earns_beta_less_alpha_times_its_inconsistency():
    reward, batch = next(skills_in_turn(first_bonus=10, first_penalty=60))
    reward.remember(np.zeros((10, 2)))
    np.testing.assert_allclose(reward.of(batch), 10 - 60 * np.linalg.norm(batch, axis=1))


def test_both_terms_stay_positive_and_near_one_and_the_penalty_rises_within_a_skill():
    for reward, batch in islice(skills_in_turn(), 1, None):
        assert (reward.scales > 0).all()
        np.testing.assert_allclose(reward.scales * np.mean(reward.raw(batch), 1), 1, atol=0.4)
    ramps = [ramp(part) for part in np.linspace(0, 1, 11)]
    assert 0 < ramps[0] < 0.01 < 0.99 < ramps[-1] < 1
    assert (np.diff(ramps) > 0).all()


@pytest.mark.parametrize("progress", [0, 0.3, 1])
def test_at_equal_diversity_the_less_consistent_step_earns_less(progress):
    *_, (reward, _) = skills_in_turn()
    reward.begin_skill(np.zeros((5, 2)), np.random.default_rng(0))
    reward.begin_cycle(progress, np.random.default_rng(0))
    reward.remember(np.tile([1, 0], (10, 1)))
    steady, sideways, reversed_ = reward.of(np.array([[1, 0], [0, 1], [-1, 0]]))
    assert steady > sideways > reversed_


@given(st.integers(0, 2**32), st.floats(0, 1), st.floats(0.01, 100))
def test_when_inconsistency_divides_no_step_earns_less_than_standing_still(seed, progress, speed):
    rng, reward = np.random.default_rng(seed), NeighbourReward(NeighbourSettings(consistency="dividing"), 2, 10)
    reward.begin_skill(np.vstack([np.zeros((10, 2)), rng.normal(size=(300, 2))]), rng)
    steps = speed * rng.normal(size=(50, 2))
    reward.begin_cycle(0, rng)
    reward.remember(np.zeros((10, 2)))  # the trap: its last episode stood still
    reward.measure(steps)
    reward.begin_cycle(progress, rng)
    assert reward.of(np.zeros((1, 2))) == 0
    assert (reward.of(steps) > 0).all()
    assert reward.scales[0] * reward.raw(steps)[0].mean() == pytest.approx(1)


def test_the_unit_of_length_does_not_change_the_rewards_of_later_skills():
    metres, centimetres = ([reward.of(batch) for reward, batch in skills_in_turn(scale)] for scale in (1, 100))
    np.testing.assert_allclose(metres[1:], centimetres[1:], atol=1e-4)


def test_scores_by_hand():
    ends = np.array([[[0, 3], [0, 5]], [[3, 0], [3, 0]], [[0, 0.01], [0, -0.01]]])
    assert scores.separation(ends) == 3
    assert scores.mean_hausdorff(ends) == pytest.approx(np.mean([4.99, np.hypot(3, 5), 4.99]))
    assert scores.normalised_variance(ends) == pytest.approx((1 / 17 + 0) / 2)  # the third barely moves
    assert scores.separation(ends[[0, 1, 0]]) == 0


def test_the_gate_cancels_motion_towards_plus_x_until_it_opens():
    task = Task("GatedPoint-v0")
    for world, expected in ((0, [0, 25]), (1, [25, 25])):
        task.enter(world)
        episodes = play(task, lambda seen, rngs: np.ones((1, 2)), 0, "test", range(1)).episodes
        np.testing.assert_allclose(episodes.achieved[-1], expected, atol=0.4)
    assert Task("GatedPoint-v0", {"world": 0}).worlds == 1


def test_blocks_stop_the_ant_until_their_quarter_sinks_and_it_cannot_see_them():
    task, touching = Task("AntBlocks-v0"), []
    for world in range(5):
        task.enter(world)
        ant = task.envs(1)[0].unwrapped
        for x, y in ((5, 5), (-5, 5), (-5, -5), (5, -5)):
            ant.reset(seed=0)
            ant.set_state(np.r_[x, y, 0.9, ant.init_qpos[3:]], ant.init_qvel)
            touching.append(ant.data.ncon > 0)
    np.testing.assert_array_equal(np.reshape(touching, (5, 4)), np.arange(4) >= np.arange(5)[:, None])
    assert task.spec.sizes.obs == 27


def test_the_number_of_blocks_and_how_many_vanish_at_once_can_be_chosen():
    settings = resolve({"method": "disk", "env": "AntBlocks-v0", "blocks": 7, "blocks_at_once": 3}).values()
    task, standing = Task(settings["env"], settings["env_kwargs"]), []
    for world in range(task.worlds):
        task.enter(world)
        (env,) = task.envs(1)
        env.reset(seed=0)
        standing.append((env.unwrapped.data.mocap_pos[:, 2] == 0).sum())
    assert standing == [7, 4, 1, 0]
    with pytest.raises(BadInput, match="from 1 to the 40 blocks"):
        Task("AntBlocks-v0", {"blocks_at_once": 41})


@pytest.mark.parametrize("world", range(4))
def test_each_world_breaks_one_leg(world):
    ant = Task("AntBrokenLeg-v0", {"world": world}).envs(1)[0].unwrapped
    ant.step(np.ones(8))
    idle_joints = [ant.model.joint(ant.model.actuator_trnid[at, 0]).name for at in np.flatnonzero(ant.data.ctrl == 0)]
    assert idle_joints == [f"hip_{world + 1}", f"ankle_{world + 1}"]


@pytest.mark.parametrize(
    ("name", "axes"), [("Ant-v5", [0, 1]), ("Humanoid-v5", [0, 1]), ("Hopper-v5", [0, 2]), ("HalfCheetah-v5", [0, 2])]
)
def test_a_runners_feature_is_how_its_torso_moved(name, axes):
    env = Task(name, PROJECTED).envs(1)[0]
    ends = []
    for seed in (0, 1):
        seen = env.reset(seed=seed)[0]
        ends.append((seen["achieved_goal"], env.unwrapped.data.xpos[1, axes].copy()))
    np.testing.assert_allclose(*np.diff(ends, axis=0)[0], atol=1e-5)


def test_any_box_environment_is_its_own_projection_and_reports_its_own_return():
    task = Task("Pendulum-v1", PROJECTED)
    played = play(task, uniform(task.spec), 0, "test", range(2))
    np.testing.assert_array_equal(played.episodes.obs, played.episodes.achieved)
    assert (played.env_return % 1 != 0).all()
    assert Task("Swimmer-v5", PROJECTED).spec.sizes.goal == 2
    assert not play(task, idle(task.spec), 0, "test", range(2)).episodes.terminated.any()


@pytest.mark.parametrize(
    ("given", "limit"),
    [
        ({}, 0.3),
        ({"env_kwargs": {"action_bounds": [-0.5, 0.5]}}, 0.5),
        ({"preset": "reference"}, 1),
    ],
)
def test_the_ants_torque_is_limited_by_the_fast_preset_unless_the_user_says_otherwise(given, limit):
    spec = Task("AntBlocks-v0", resolve({"method": "disk", "env": "AntBlocks-v0", **given}).values()["env_kwargs"]).spec
    np.testing.assert_allclose([-spec.actions.low, spec.actions.high], limit)
