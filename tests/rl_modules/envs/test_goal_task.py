"""Goal tasks that are made of others, by --achieved-goal or `as_goal_task`."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import rl_modules as rl
from launch import export
from mpi_utils.errors import BadInput
from runs import KEYWORDS


class Chaser(gymnasium.Env):
    """Columns: its place, the goal, twice their difference, their distance, a hand, and the hand's way to the goal."""

    observation_space, action_space = spaces.Box(-9, 9, (11,)), spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal, self.hand = self.np_random.uniform(-1, 1, (3, 2))
        return self.observe(), {}

    def step(self, action):
        self.place = self.place + 0.2 * action
        return self.observe(), 7.0, bool(np.linalg.norm(self.place - self.goal) < 0.1), False, {}

    def observe(self):
        gap = self.goal - self.place
        return np.hstack(
            [self.place, self.goal, 2 * gap, np.linalg.norm(gap), self.hand, self.goal - self.hand]
        ).astype("f")


class KeyedChaser(Chaser):
    observation_space = spaces.Dict(
        body=spaces.Dict(place=spaces.Box(-9, 9, (2,)), score=spaces.Box(-9, 9, ())), way=spaces.Box(-9, 9, (1, 2))
    )

    def observe(self):
        return {"body": {"place": self.place, "score": 1.0}, "way": (self.goal - self.place)[None]}


gymnasium.register("Chaser-v0", Chaser, max_episode_steps=10)
gymnasium.register("KeyedChaser-v0", KeyedChaser, max_episode_steps=10)


@pytest.mark.parametrize(
    ("achieved", "desired"),
    [("0:2", "2:4"), (" 0, 1", "2,3"), (":2", "-9:-7"), (slice(2), [2, 3]), (lambda o: o[:2], lambda o: o[2:4])],
)
def test_the_state_keeps_no_column_that_follows_the_goal(achieved, desired):
    env = rl.as_goal_task(Chaser(), achieved=achieved, desired=desired, radius=0.1)
    seen, own = env.reset(seed=99)[0], env.unwrapped
    expected = {"observation": [*own.place, *own.hand], "achieved_goal": own.place, "desired_goal": own.goal}
    for key, values in expected.items():
        np.testing.assert_allclose(seen[key], values, atol=1e-6)


def test_reachers_fingertip_is_the_sum_of_its_target_and_its_offset_from_there():
    env = rl.as_goal_task(gymnasium.make("Reacher-v5"), achieved="4:6+8:10", desired="4:6", radius=0.02)
    seen = env.reset(seed=0)[0]
    np.testing.assert_allclose(seen["achieved_goal"], env.unwrapped.get_body_com("fingertip")[:2])
    assert env.left_out == ["4", "5", "8", "9"]


def test_an_ending_at_the_goal_only_truncates_and_the_own_reward_is_only_reported():
    env = rl.as_goal_task(Chaser(), "0:2", "2:4", 0.1)
    env.reset(seed=0)
    assert env.step(np.zeros(2))[1:] == (-1, False, False, {"is_success": False, "own_reward": 7})
    env.unwrapped.place = env.unwrapped.goal
    assert env.step(np.zeros(2))[1:4] == (0, False, True)


@pytest.mark.parametrize(
    ("env", "achieved", "desired", "radius", "message"),
    [
        ("Chaser-v0", "0:2", None, 0.1, "Give all three"),
        ("Chaser-v0", "0:2", "10:12", 0.1, "goes beyond the 11 columns"),
        ("Chaser-v0", "0:2", "11", 0.1, "goes beyond the 11 columns"),
        ("Chaser-v0", "0-2", "2:4", 0.1, "written like 4:7"),
        ("Chaser-v0", "0:2", "2:5", 0.1, "has 2 values and the desired goal 3"),
        ("Chaser-v0", "0:2+4", "2:4", 0.1, "each needs as many columns"),
        ("Chaser-v0", "0:2", "0,1", 0.1, "needs columns of its own"),
        ("Chaser-v0", "0:2", "2:4", 0, "success-radius"),
        ("KeyedChaser-v0", "place", "zero", 0.1, r"The task has body/place \(2 columns\), body/score"),
        ("FetchPush", "observation:0:3", "desired_goal", 0.1, "has goals of its own"),
    ],
)
def test_bad_goal_flags_are_refused(tmp_path, env, achieved, desired, radius, message):
    with pytest.raises(BadInput, match=message):
        rl.train(env, run_dir=tmp_path / "run", achieved_goal=achieved, desired_goal=desired, success_radius=radius)
    assert not (tmp_path / "run").exists()


@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize(
    ("env", "achieved", "desired"), [("Chaser-v0", "0:2", "2:4"), ("KeyedChaser-v0", "way", "zero")]
)
def test_the_saved_and_the_exported_policy_take_the_tasks_own_observation(tmp_path, env, achieved, desired):
    result = rl.train(env, None, tmp_path, achieved_goal=achieved, desired_goal=desired, success_radius=0.1, **KEYWORDS)
    own = gymnasium.make(env, disable_env_checker=True).reset(seed=5)[0]
    action = result.policy(
        rl.as_goal_task(gymnasium.make(env, disable_env_checker=True), achieved, desired, 0.1).reset(seed=5)[0]
    )
    np.testing.assert_array_equal(result.policy(own), action)
    scores = rl.evaluate(tmp_path, episodes=int(KEYWORDS["n_test_rollouts"]))
    assert scores.items() <= result.metrics[-1].items()

    export.main([str(tmp_path), "--to", "pt2", "--out", str(tmp_path / "policy.pt2")])
    arrays = [*own["body"].values(), own["way"]] if isinstance(own, dict) else [own]
    exported = torch.export.load(tmp_path / "policy.pt2").module()
    np.testing.assert_allclose(exported(*(torch.tensor(each).float()[None] for each in arrays))[0], action, atol=1e-5)
