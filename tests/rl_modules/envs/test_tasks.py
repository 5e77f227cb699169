import gymnasium
import numpy as np
import pytest
import torch

from commands import TOY
from mpi_utils.errors import BadInput
from mpi_utils.streams import stream
from rl_modules.acting.behaviours import uniform
from rl_modules.acting.rollout import play
from rl_modules.envs.catalog import SHORT_NAMES, recorded_task
from rl_modules.envs.task import Task


@pytest.mark.parametrize("name", SHORT_NAMES)
def test_rollouts_match_the_stock_environment_bit_for_bit(name):
    task = Task(name)
    played = play(task, uniform(task.spec), 0, "test", range(2))
    episodes, stock = played.episodes, gymnasium.make(task.id)
    assert task.contract.reward_bounds == (-1, 0)
    for episode in range(2):
        stock.reset(seed=int(stream(0, "test", episode).integers(2**63)))
        for row in range(episodes.starts[episode], episodes.starts[episode] + 50):
            seen, reward, *_ = stock.step(episodes.action[row])
            np.testing.assert_array_equal(episodes.obs[row + 1], seen["observation"].astype(np.float32))
            assert task.reward(episodes.achieved[row + 1][None], episodes.goal[row][None]) == reward
    assert not episodes.terminated.any()


@pytest.mark.parametrize("which", [0, 1, 2])
def test_a_mirrored_push_is_close_to_the_push_in_a_mirrored_scene(push, which):
    reflection, (env,) = push.symmetry.reflections[which], push.envs(1)

    def pushed(start, action):
        env.reset(seed=0)
        env.unwrapped.data.joint("object0:joint").qpos[:2] = start[:2]
        return np.array([env.step(action)[0]["observation"] for _ in range(8)])

    def mirror(affine, rows):
        return affine(torch.tensor(rows)).numpy()

    start, action = np.array([1.40, 0.81, 0.42]), np.array([0.4, 0.5, 0, 0])
    plain, mirrored = pushed(start, action), pushed(mirror(reflection.goal, start), mirror(reflection.action, action))
    assert np.linalg.norm(plain[-1, 3:5] - start[:2]) > 0.04
    untilted = np.r_[0:11, 14:17, 20:25]
    np.testing.assert_allclose(mirror(reflection.obs, plain)[:, untilted], mirrored[:, untilted], atol=0.02)
    np.testing.assert_allclose(mirror(reflection.obs, mirror(reflection.obs, plain)), plain, atol=1e-5)


def test_reward_bounds_come_from_the_task():
    assert Task(TOY, {"reward_shift": 1}).contract.reward_bounds == (0, 1)
    assert Task("FetchReachDense-v4").contract.reward_bounds == (-np.inf, 0)


@pytest.mark.parametrize(
    ("name", "kwargs", "bounds", "ends"),
    [
        ("PointMaze_UMaze-v3", {}, (0, 1), False),
        ("PointMaze_UMaze-v3", {"continuing_task": False}, (0, 1), True),
        ("PointMaze_UMazeDense-v3", {"reset_target": True}, (0, 1), False),
        ("AntMaze_UMaze-v5", {}, (0, 1), False),
        ("HandManipulateBlockRotateZ-v1", {}, (-1, 0), False),
        ("HandReachDense-v3", {}, (-np.inf, 0), False),
        ("PointSpiralMaze-v0", {}, (-1, 0), True),
        ("AntMazeSmall-v0", {}, (-1, 0), True),
        ("FarPickAndPlace-v0", {}, (-1, 0), True),
        (TOY, {"quirk": "info"}, (-np.inf, np.inf), False),
        (TOY, {"quirk": "moving goal", "success_key": "score/success"}, (-1, 0), False),
        (TOY, {"quirk": "ends", "limit": 3, "success_key": "success"}, (-1, 0), True),
    ],
)
def test_stored_steps_give_back_the_rewards_that_the_environment_paid(name, kwargs, bounds, ends):
    task = Task(name, kwargs | {"max_episode_steps": 20})
    assert (task.contract.reward_bounds, task.contract.ends_on_success) == (pytest.approx(bounds), ends)
    played = play(task, uniform(task.spec), 0, "test", range(12 if name == TOY else 1))
    episodes, rows = played.episodes, played.episodes.step_rows()
    info = None if episodes.info is None else episodes.info[rows]
    rewards = task.reward(episodes.achieved[rows + 1], episodes.goal[rows], info)
    returns = np.add.reduceat(rewards, episodes.lengths.cumsum() - episodes.lengths)
    np.testing.assert_allclose(returns, played.env_return, atol=1e-4)


def test_a_repeated_action_takes_several_of_the_environments_steps():
    task = Task(TOY, {"steps_per_action": 4})
    played = play(task, lambda seen, rngs: np.full((len(rngs), 2), 0.1), 0, "test", range(1))
    assert (played.episodes.lengths.tolist(), played.env_steps.tolist()) == ([4], [15])
    np.testing.assert_allclose(np.diff(played.episodes.achieved[:5, 0]), [0.1, 0.1, 0.1, 0.075], atol=1e-6)


def test_a_reward_that_is_wrong_on_batches_is_computed_by_rows():
    rewards = Task(TOY, {"quirk": "no batches"}).reward(np.array([[0.0, 0], [1, 1]]), np.zeros((2, 2)))
    assert rewards.tolist() == [0, -1]


@pytest.mark.parametrize(
    ("name", "kwargs", "message"),
    [
        ("FetchPsuh", {}, "nearest valid one is 'FetchPush'"),
        ("FetchReach-v1", {}, "Use 'FetchReach-v4'"),
        ("no_such_module:Point-v0", {}, "cannot import 'no_such_module'"),
        ("toy_tasks:EndlessPoint-v0", {}, "no time limit"),
        (TOY, {"colour": 1}, "colour"),
        (TOY, {"quirk": "buttons"}, "neither Discrete nor"),
        (TOY, {"success_key": "won", "quirk": "info"}, "none of is_success, success, score/success"),
        (TOY, {"quirk": "nested"}, r"no \['achieved_goal'\]\['position'\], which its task declares"),
        (TOY, {"quirk": "ignores goals"}, "ignores the two goals"),
        (TOY, {"quirk": "two rewards"}, "different rewards"),
    ],
)
def test_unusable_tasks_are_refused_with_the_reason(name, kwargs, message):
    with pytest.raises(BadInput, match=message):
        Task(name, kwargs)


def test_a_file_cannot_make_us_import_a_module():
    record = {"env": TOY, "env_kwargs": {"limit": 2}}
    with pytest.raises(BadInput, match="pass that as --env"):
        recorded_task("policy.pt", record, None, None)
    assert recorded_task("policy.pt", record, TOY, None) == (TOY, {"limit": 2})
