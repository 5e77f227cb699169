"""Our view of OGBench's tasks, against the package's own."""

import gymnasium
import numpy as np
import pytest

from rl_modules.envs.tasks.ogbench import maze_data
from rl_modules.envs.tasks.ogbench.arm_data import ArmCollector
from rl_modules.envs.tasks.ogbench.datasets import DATASETS, OGBenchDataset
from rl_modules.envs.tasks.ogbench.directional_ant import DirectionalAnt
from rl_modules.envs.tasks.ogbench.env import OGBench

pytest.importorskip("ogbench")


def test_every_time_limit_is_ogbenchs():
    for dataset in DATASETS.values():
        assert dataset.time_limit == gymnasium.spec(f"{dataset.environment}-v0").max_episode_steps


@pytest.mark.parametrize("name", ["antsoccer-arena-navigate", "cube-double-play", "scene-play", "puzzle-3x3-play"])
def test_an_oracle_goal_holds_what_ogbenchs_does(name):
    env = OGBench(f"{name}-oraclerep-v0")
    seen, theirs = env.reset(seed=3)[0], env._simulator.env
    expected = theirs.compute_oracle_observation() if "play" in name else theirs.get_agent_ball_xy()[1]
    assert seen["achieved_goal"] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["pointmaze-teleport-navigate-v0", "cube-single-play-v0"])
def test_a_seed_fixes_the_episode_and_leaves_numpys_own_generator_alone(name):
    def played(seed):
        return [env.reset(seed=seed)[0], *(env.step(np.ones(env.action_space.shape))[0] for _ in range(3))]

    env, before = OGBench(name), np.random.get_state()[1].copy()
    first, other, again = played(7), played(12), played(7)
    np.testing.assert_equal(first, again)
    assert (first[0]["desired_goal"] != other[0]["desired_goal"]).any()
    np.testing.assert_equal(np.random.get_state()[1], before)


def test_five_seeds_in_a_row_play_the_five_tasks_and_our_reward_is_ogbenchs_success():
    env = OGBench("pointmaze-medium-navigate-v0")
    maze = env._simulator.env
    for seed, task in enumerate(maze.task_infos, 10):
        seen, ended = env.reset(seed=seed)[0], False
        assert maze.xy_to_ij(seen["desired_goal"]) == task["goal_ij"]
        for _ in range(1000):
            place, goal = seen["achieved_goal"], seen["desired_goal"]
            aim = goal if maze.xy_to_ij(place) == task["goal_ij"] else maze.get_oracle_subgoal(place, goal)[0]
            seen, reward, ended, _, info = env.step(aim - place)
            assert (reward == 0) == ended == info["is_success"]
            if ended:
                break
        assert ended


@pytest.mark.parametrize("name", ["pointmaze-giant-stitch-v0", "pointmaze-teleport-navigate-v0"])
def test_maze_data_is_what_the_physics_at_every_step_would_give(monkeypatch, name):
    def played():
        collector = maze_data.PointCollector(DATASETS[name])
        return [collector.play(np.random.default_rng(seed)) for seed in range(3)]

    monkeypatch.setattr(maze_data, "_POINT_NOISE", 2.0)  # so that it often runs into a wall
    quick = played()
    monkeypatch.setattr(maze_data.PointCollector, "_step", lambda self, _, action: self._maze.step(action)[::4])
    np.testing.assert_equal(quick, played())
    assert any(not np.allclose(np.diff(seen, axis=0), 0.2 * actions) for seen, actions in quick)


@pytest.mark.parametrize(
    "name",
    [
        "cube-single-play-v0",
        "puzzle-3x3-noisy-v0",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("cube-single-noisy-v0", "scene-play-v0")),
    ],
)
def test_an_arms_oracle_does_a_sub_task_and_repeats_it(monkeypatch, name):
    monkeypatch.setattr(OGBenchDataset, "episodes_and_steps", (1, 130))
    collector = ArmCollector(DATASETS[name])
    (seen, actions), again = (collector.play(np.random.default_rng(1)) for _ in range(2))
    np.testing.assert_equal((seen, actions), again)
    assert (len(seen), len(actions), np.abs(actions).max() <= 1) == (131, 130, True)
    assert not OGBench(name).compute_terminated(seen, seen[0], {}).all()


def test_the_experts_task_is_ogbenchs_own_but_for_its_seeded_directions():
    from ogbench.online_locomotion.wrappers import GymXYWrapper

    ours, theirs = DirectionalAnt(), GymXYWrapper(gymnasium.make("online-ant-v0"))
    seen, directions = ours.reset(seed=4)[0], set()
    theirs.reset(seed=4)
    for action in np.random.default_rng(0).uniform(-0.5, 0.5, (150, 8)):
        theirs.z = seen[-2:]
        directions.add(tuple(theirs.z))
        (seen, *outcome, _, _), (their_seen, *their_outcome, _, _) = ours.step(action), theirs.step(action)
        np.testing.assert_allclose([*seen[:-2], *outcome], [*their_seen[:-2], *their_outcome])
    assert len(directions) == 2
    assert tuple(ours.reset(seed=4)[0][-2:]) in directions


@pytest.mark.parametrize(("kind", "noise"), [("navigate", 0.2), ("stitch", 0.2), ("explore", 0.72)])
def test_the_ants_expert_sees_its_body_and_the_way_to_go(monkeypatch, kind, noise):
    def standing(observation):
        shown.append(observation)
        return np.zeros(8)

    monkeypatch.setattr(OGBenchDataset, "episodes_and_steps", (1, 40))
    shown, collector = [], maze_data.AntCollector(DATASETS[f"antmaze-medium-{kind}-v0"], standing)
    seen, actions = collector.play(np.random.default_rng(2))
    (bodies, directions), maze = np.hsplit(np.array(shown), [-2]), collector._maze
    np.testing.assert_equal(bodies, seen[:-1, 2:])
    assert actions.std() == pytest.approx(noise, rel=0.15)  # a deviation of 1 is 0.72 once it is clipped
    if kind == "explore":
        assert np.flatnonzero(np.diff(directions[:, 0])).tolist() == [9, 19, 29]
    else:
        ways = np.array([maze.get_oracle_subgoal(place, maze.cur_goal_xy)[0] - place for place in seen[:-1, :2]])
        np.testing.assert_allclose(directions, ways / np.linalg.norm(ways, axis=1, keepdims=True), atol=1e-4)
