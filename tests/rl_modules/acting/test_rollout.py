from types import SimpleNamespace

import numpy as np
import pytest

from commands import TOY
from rl_modules.acting.behaviours import aiming_near, exploring, greedy, idle, uniform
from rl_modules.acting.evaluation import episode_scores, evaluate, plainly_misses
from rl_modules.acting.rollout import play
from rl_modules.envs.task import Task


def homing(observation):
    return np.clip(4 * (observation["desired_goal"] - observation["achieved_goal"]), -1, 1)


def test_an_episode_depends_on_its_number_alone(push):
    together = play(push, uniform(push.spec), 3, "test", range(3)).episodes
    single = play(push, uniform(push.spec), 3, "test", range(2, 3)).episodes
    np.testing.assert_array_equal(together.obs[together.span(2)], single.obs)
    assert not np.array_equal(together.obs[together.span(1)], single.obs)


def test_episodes_that_end_early_keep_their_true_last_observation():
    played = play(Task(TOY, {"quirk": "ends"}), greedy(homing), 0, "test", range(23))
    scores = episode_scores(played)
    assert len(set(played.episodes.lengths)) > 2
    assert played.episodes.terminated.all()
    assert scores["success_rate"].all()
    assert (scores["final_distance"] < 0.2).all()
    np.testing.assert_allclose(scores["discounted_return"], 0.98 ** (played.episodes.lengths - 1))


def test_success_means_the_last_step(alone):
    task = Task(TOY)
    wandering = evaluate(task, uniform(task.spec), alone, 100)
    assert wandering["Test/success_rate"] < wandering["Test/any_step_success_rate"]
    assert wandering["Test/undiscounted_return"] == pytest.approx(wandering["Test/env_return"] + 15)
    still = evaluate(task, idle(task.spec), alone, 100)
    assert still["Test/undiscounted_return"] == pytest.approx(15 * still["Test/success_rate"])


def test_a_short_episode_is_the_start_of_a_whole_one_and_is_not_terminated(push):
    whole, short = (play(push, uniform(push.spec), 3, "test", range(2), most_steps=n).episodes for n in (99, 7))
    assert (whole.lengths.tolist(), short.lengths.tolist()) == ([50, 50], [7, 7])
    np.testing.assert_array_equal(short.obs[short.span(1)], whole.obs[whole.span(1)][:8])
    assert not short.terminated.any()


def test_an_evaluation_ends_early_only_once_it_misses_its_aim(alone):
    task = Task(TOY)
    half_right = greedy(lambda seen: homing(seen) * (seen["desired_goal"][:, :1] > 0))
    whole = evaluate(task, half_right, alone, 90)
    rate = whole["Test/success_rate"]
    assert 0.3 < rate < 0.7
    assert evaluate(task, half_right, alone, 90, aim=rate) == pytest.approx(whole)
    assert evaluate(task, half_right, alone, 90, aim=rate + 0.01)["Test/success_rate"] < rate + 0.01
    assert evaluate(task, half_right, alone, 90, aim=1) == evaluate(task, half_right, alone, 20) | {"Test/episodes": 20}


def test_exploration_mixes_noise_and_uniform_actions_per_environment():
    spec = Task(TOY, {"limit": 3}).spec
    behaviour = exploring(lambda observation: np.zeros((4000, 2)), spec, noise=0.01, random_share=0.3)
    actions = behaviour({}, [np.random.default_rng(seed) for seed in range(4000)])
    near = abs(actions).max(1) < 0.15
    assert near.mean() == pytest.approx(0.7, abs=0.02)
    assert actions[near].std() == pytest.approx(0.03, rel=0.1)
    assert 2.9 < abs(actions).max() <= 3


def test_correlated_noise_keeps_its_size_and_remembers_the_last_step():
    behaviour = exploring(lambda observation: np.zeros((4000, 2)), Task(TOY).spec, 0.1, 0, correlation=0.8)
    rngs = [np.random.default_rng(seed) for seed in range(4000)]
    first, second = (behaviour({}, rngs)[:, 0] for _ in range(2))
    assert second.std() == pytest.approx(0.1, rel=0.05)
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(0.8, abs=0.03)


def test_the_noise_is_raised_to_its_power_and_keeps_its_sign():
    plain, cubed = (
        exploring(lambda observation: np.zeros((50, 2)), Task(TOY).spec, 0.01, 0, power=power)(
            {}, [np.random.default_rng(seed) for seed in range(50)]
        )
        for power in (1, 3)
    )
    np.testing.assert_allclose(cubed / 0.01, (plain / 0.01) ** 3, rtol=1e-5)


def test_only_far_goals_are_brought_near():
    seen = {"achieved_goal": np.ones((3, 2)), "desired_goal": np.array([[4.0, 5], [1, 1.5], [1, 1]])}
    shown = aiming_near(lambda observation: observation["desired_goal"], 1.0)(seen)
    np.testing.assert_allclose(shown, [[1.6, 1.8], [1, 1.5], [1, 1]])


@pytest.mark.parametrize(
    ("rotation", "goal_of", "expected"),
    [
        ("angle:0", lambda angle: [angle], [1.3, 1.5, 0.5, 1]),  # the shorter way round
        ("circle:0", lambda angle: [np.cos(angle), np.sin(angle)], [1.3, 1.5, 0.5, 1]),
        ("quaternion:0", lambda angle: [np.cos(angle / 2), 0, 0, np.sin(angle / 2)], [1.3, 2, 2, 1]),
        ("unsigned-quaternion:0", lambda angle: [np.cos(angle / 2), 0, 0, np.sin(angle / 2)], [1.3, 2, 0, 1]),
    ],
)
def test_a_near_goal_is_a_rotation_on_the_way(rotation, goal_of, expected):
    seen = {"achieved_goal": [1] * 4, "desired_goal": [1.3, 3, 6, 1]}
    seen = {key: np.array([goal_of(angle) for angle in angles], float) for key, angles in seen.items()}
    shown = aiming_near(lambda observation: observation["desired_goal"], 0.5, [rotation])(seen)
    np.testing.assert_allclose(shown, [goal_of(angle) for angle in expected], atol=1e-9)


@pytest.mark.parametrize("aim", [0.13, 0.2, 0.5, 0.9])
def test_a_short_evaluation_occupies_all_ranks_and_ends_where_it_would_on_one(alone, aim):
    task, asked = Task(TOY), []
    many = SimpleNamespace(size=64, share=lambda items: asked.append(items) or items, together=lambda work: [work()])
    scores = evaluate(task, idle(task.spec), many, 100, aim=aim)
    assert asked == [range(80)]
    assert scores == evaluate(task, idle(task.spec), alone, 100, aim=aim)
    assert scores["Test/episodes"] == {0.13: 60, 0.2: 40, 0.5: 20, 0.9: 20}[aim]


@pytest.mark.parametrize("aim", [0.5, 0.7, 0.9, 0.95, 0.99])
def test_an_evaluation_that_just_reaches_its_aim_is_hardly_ever_cut_short(aim):
    rng, failures, looks = np.random.default_rng(0), round(100 * (1 - aim)), (20, 40, 60, 80)
    orders = [np.cumsum(rng.permutation(100) < failures) for _ in range(2000)]
    assert np.mean([any(plainly_misses(aim, failed[at - 1], at, 100) for at in looks) for failed in orders]) < 0.01
    assert plainly_misses(aim, round(20 * (1 - aim)) + 7, 20, 100)
