"""What a task declares, that every task stores its rewards, and how other programs build one."""

import json

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit

import rl_modules as rl
from commands import TOY
from her_modules.episodes import EXTRA_REWARD, Sizes
from launch import dataset, generate
from rl_modules.acting.behaviours import uniform
from rl_modules.acting.rollout import play
from rl_modules.envs.functions import hosting
from rl_modules.envs.spec import declared_spec
from rl_modules.envs.task import Task


def test_a_task_without_a_goal_has_a_spec_too():
    spec = declared_spec(rl.make_env("Pendulum-v1"), repeat=3, achieved_columns=None)
    assert (spec.sizes, spec.goal, spec.horizon) == (Sizes(obs=3, goal=0, action=1), None, 67)
    assert (spec.actions.low.tolist(), spec.actions.high.tolist()) == ([-2], [2])


@pytest.mark.parametrize("name", [TOY, "FetchReach", "PointMaze_UMazeDense-v3", "PushCubes-v0", "PointUMaze-v0"])
def test_every_task_stores_what_each_step_paid(name):
    task = Task(name)
    played = play(task, uniform(task.spec), 0, "test", range(3))
    episodes = played.episodes
    assert {name: getattr(episodes, name).shape[1] for name in episodes.columns} == task.spec.columns
    paid = [episodes.reward[episodes.span(number)][:-1].sum() for number in range(3)]
    np.testing.assert_allclose(paid, played.env_return, rtol=1e-5)
    assert not episodes.outcome[:, EXTRA_REWARD].any()


class AtTheEdge(gymnasium.Env):
    """Each step ends nearer to the edge of success than float32 can tell."""

    point = gymnasium.spaces.Box(-9, 9, (1,), float)
    observation_space = gymnasium.spaces.Dict(observation=point, achieved_goal=point, desired_goal=point)
    action_space = gymnasium.spaces.Box(-1, 1, (1,))
    is_at_the_edge = False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.goal = self.np_random.uniform(1, 2, 1)
        return self.seen(self.goal + 1), {}

    def step(self, action):
        at = self.goal + (0.05 + 1e-9 * float(action[0]) if self.is_at_the_edge else 0.5)
        reward = float(self.compute_reward(at, self.goal, {}))
        return self.seen(at), reward, False, False, {"is_success": reward == 0}

    def seen(self, at):
        return {"observation": at, "achieved_goal": at, "desired_goal": self.goal}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return (np.linalg.norm(achieved_goal - desired_goal, axis=-1) < 0.05) - 1.0


def test_rounding_at_the_edge_of_success_is_no_extra_reward(monkeypatch):
    with hosting(lambda: TimeLimit(AtTheEdge(), 10)) as name:
        task = Task(name)
        monkeypatch.setattr(AtTheEdge, "is_at_the_edge", True)
        played = play(task, uniform(task.spec), 0, "test", range(10))
    assert 0.2 < played.success.mean() < 0.8
    assert not played.episodes.outcome[:, EXTRA_REWARD].any()


def test_make_env_builds_what_the_env_flag_means():
    env = rl.make_env("FetchPick", max_episode_steps=2)
    assert env.spec.id == "FetchPickAndPlace-v4"
    env.reset(seed=0)
    assert [env.step(env.action_space.sample())[3] for _ in range(2)] == [False, True]
    env.close()
    with pytest.raises(ValueError, match="nearest valid one is 'FetchPush'"):
        rl.make_env("FetchPuhs")


def test_minari_rebuilds_an_exports_task_and_an_older_export_is_converted(alone, tmp_path):
    import minari

    def recovered(export):
        return minari.MinariDataset(tmp_path / export / "data").recover_environment()

    task = ["--env", "PushCubes-v0", "--env-kwargs", '{"n_objects": 2}']
    generate.main(alone, [*task, "--policy", "random", "--episodes", "2", "--out", f"{tmp_path}/native"])
    dataset.main(alone, ["convert", f"{tmp_path}/native", f"{tmp_path}/old-v0", "--to", "minari"])
    file = tmp_path / "old-v0" / "data" / "metadata.json"
    metadata = json.loads(file.read_text())
    # An earlier release named the task's own module, which may have moved since.
    spec = json.loads(metadata["env_spec"]) | {"entry_point": "rl_modules.envs.tabletop.env:Tabletop"}
    file.write_text(json.dumps(metadata | {"env_spec": json.dumps(spec)}))
    with pytest.raises(ModuleNotFoundError):
        recovered("old-v0")

    dataset.main(alone, ["convert", f"{tmp_path}/old-v0", f"{tmp_path}/new-v0", "--to", "minari"])
    env, expected = recovered("new-v0"), rl.make_env("PushCubes-v0", n_objects=2)
    np.testing.assert_equal(env.reset(seed=1), expected.reset(seed=1))
    assert env.spec.max_episode_steps == expected.spec.max_episode_steps == 50
