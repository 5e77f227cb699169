"""Time limits, reward functions and wrappers that are common in other people's tasks."""

from functools import partial

import numpy as np
import pytest
from gymnasium.wrappers import FrameStackObservation, TimeLimit, TransformObservation, TransformReward

import rl_modules as rl
from paying_tasks import LIMIT, RADIUS, Counting, InfoForEachRow, OwnClock, Topples, distance, limited
from rl_modules.acting.behaviours import uniform
from rl_modules.acting.rollout import play
from rl_modules.envs.functions import hosting
from rl_modules.envs.task import Task
from runs import KEYWORDS

pytestmark = pytest.mark.usefixtures("one_thread")


def at_random(env, count=30):
    with hosting(env) as name:
        task = Task(name)
        return task, play(task, uniform(task.spec), 0, "test", range(count))


def changed(change, keys=("achieved_goal", "desired_goal")):
    env = limited()
    return TransformObservation(
        env, lambda seen: seen | {key: change(seen[key]) for key in keys}, env.observation_space
    )


@pytest.mark.parametrize("wrapped", [lambda env: env, lambda env: TimeLimit(env, LIMIT)], ids=["own clock", "wrapper"])
def test_both_flags_are_a_time_limit_at_the_last_step_and_a_failure_before(wrapped):
    task, played = at_random(lambda: wrapped(OwnClock(["crash"])))
    lengths = played.episodes.lengths
    assert task.spec.horizon == lengths.max() == LIMIT > lengths.min()
    assert played.episodes.terminated.tolist() == (lengths < LIMIT).tolist()


def test_episodes_are_not_cut_at_an_early_truncation_that_passed_for_the_limit():
    with pytest.raises(ValueError, match=r"went on past step 3.*max_episode_steps"):
        at_random(Topples)


def test_a_reward_that_takes_an_info_for_each_row_is_called_once_for_a_batch():
    task, played = at_random(partial(limited, InfoForEachRow))
    episodes, rows = played.episodes, played.episodes.step_rows()
    achieved, before = episodes.achieved[rows + 1], InfoForEachRow.calls
    rewards = task.reward(achieved, achieved[::-1], episodes.info[rows])
    assert InfoForEachRow.calls == before + 1
    np.testing.assert_allclose(
        rewards, (distance(achieved, achieved[::-1]) < RADIUS) - 1 - abs(achieved[:, 0]), atol=1e-5
    )


def test_a_reward_with_several_levels_is_sparse_and_only_its_best_is_success():
    _, played = at_random(partial(limited, Counting), 100)
    episodes, rows = played.episodes, played.episodes.step_rows()
    in_place = (abs(episodes.achieved[rows + 1] - episodes.goal[rows]) < RADIUS).sum(1)
    assert set(in_place) == {0, 1, 2}
    assert played.success.ravel().tolist() == (in_place == 2).tolist()


@pytest.mark.slow
def test_the_kitchen_counts_its_tasks_whatever_the_latest_episode_completed():
    with hosting(None):
        task = Task("FrankaKitchen-v1", {"tasks_to_complete": ["microwave", "kettle"]})
        assert task.contract.reward_bounds == (0, 2)
        env = task.envs(1)[0]
        goal = env.reset(seed=0)[0]["desired_goal"][None]
        env.unwrapped.tasks_to_complete.remove("kettle")
        assert task.reward(goal, goal).tolist() == [2]


def test_stacked_frames_are_read_whole_and_judged_by_the_newest_goals(tmp_path):
    def stacked():
        return FrameStackObservation(limited(), 3)

    plain, frames = (at_random(env)[1].episodes for env in (limited, stacked))
    np.testing.assert_array_equal(frames.achieved, plain.achieved)
    np.testing.assert_array_equal(frames.obs[2:LIMIT], np.hstack([plain.obs[n : LIMIT - 2 + n] for n in range(3)]))
    policy, seen = rl.train(stacked, run_dir=tmp_path, **KEYWORDS).policy, stacked().reset(seed=0)[0]
    assert policy(seen).shape == (2,)
    np.testing.assert_allclose(
        policy({key: np.stack([part] * 3) for key, part in seen.items()})[1], policy(seen), atol=1e-5
    )


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (partial(changed, lambda goal: 10 * goal), "wrapper TransformObservation changes the units"),
        (partial(changed, lambda goal: goal / 2), "wrapper TransformObservation changes the units"),
        (lambda: FrameStackObservation(changed(lambda goal: 10 * goal), 2), "TransformObservation changes the units"),
        (lambda: TransformReward(limited(), lambda reward: 10 * reward), "wrapper shifts or scales the reward"),
    ],
)
def test_a_refusal_names_the_cause(tmp_path, env, message):
    with pytest.raises(ValueError, match=message):
        rl.train(env, run_dir=tmp_path, **KEYWORDS)


@pytest.mark.parametrize(
    "env", [partial(changed, lambda goal: goal + 3), partial(changed, lambda obs: 10 * obs, ["observation"])]
)
def test_a_wrapper_that_leaves_the_rewards_alone_is_let_through(env):
    task, played = at_random(env)
    episodes, rows = played.episodes, played.episodes.step_rows()
    assert task.rewarded(episodes.achieved[rows + 1], episodes.goal[rows]).tolist() == played.success.ravel().tolist()
