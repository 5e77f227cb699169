"""Batched simulators: Gymnasium's VectorEnv in each of its autoreset modes, and one in torch."""

import gymnasium
import numpy as np
import pytest

import rl_modules as rl
from commands import ROOT
from mpi_utils.errors import BadInput
from rl_modules.acting.behaviours import uniform
from rl_modules.acting.rollout import play
from rl_modules.envs.task import Task
from runs import KEYWORDS

COPIES, SLIDERS = "batched_tasks:copies_of", "batched_tasks:Sliders-v0"
SLIDERS_GOAL = {"goal_from": {"achieved": "0:1", "desired": "1:2", "radius": 0.1}}


def played(name, arguments, episodes=range(8)):
    task = Task(name, arguments)
    try:
        return play(task, uniform(task.spec), 0, "test", episodes)
    finally:
        task.close()


def assert_same(one, other):
    for name in (*one.episodes.columns, "lengths", "terminated"):
        np.testing.assert_array_equal(getattr(one.episodes, name), getattr(other.episodes, name), name)
    np.testing.assert_array_equal(one.success, other.success)
    np.testing.assert_array_equal(one.env_return, other.env_return)


@pytest.mark.parametrize(
    "arguments",
    [
        {"quirk": "ends"},
        {"quirk": "info"},
        {"quirk": "moving goal"},
        {"quirk": "ends", "steps_per_action": 2},
        {"task": "SteppedLedge-v0"},
    ],
)
def test_every_autoreset_mode_stores_the_same_transitions(arguments):
    first, *others = (played(COPIES, arguments | {"mode": mode}) for mode in ("NextStep", "SameStep", "Disabled"))
    for other in others:
        assert_same(first, other)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize("processes", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_each_transition_is_one_step_of_one_episode(mode, processes):
    rollouts = played(COPIES, {"quirk": "ends", "mode": mode, "processes": processes}, range(40))
    episodes, rows = rollouts.episodes, rollouts.episodes.step_rows()
    assert 0 < episodes.terminated.sum() < 40
    assert (episodes.lengths[~episodes.terminated] == 15).all()
    np.testing.assert_allclose(episodes.obs[rows + 1], episodes.obs[rows] + 0.25 * episodes.action[rows], atol=1e-6)
    arrived = np.linalg.norm(episodes.achieved[rows + 1] - episodes.goal[rows], axis=1) < 0.2
    np.testing.assert_array_equal(episodes.reward[rows], arrived - 1.0)
    np.testing.assert_array_equal(rollouts.final_success, episodes.terminated)
    np.testing.assert_array_equal(rollouts.env_return, episodes.terminated - episodes.lengths)


def test_an_episode_is_the_same_whichever_others_are_played():
    whole = played(COPIES, {"quirk": "ends"}, range(9))
    parts = [played(COPIES, {"quirk": "ends"}, part) for part in (range(3), range(3, 9))]
    assert_same(whole, type(whole).join(parts))
    assert len(np.unique(whole.episodes.obs[whole.episodes.starts], axis=0)) == 9


@pytest.mark.parametrize("arguments", [{}, SLIDERS_GOAL])
def test_a_torch_simulator_that_writes_over_its_arrays_keeps_its_last_observations(arguments):
    rollouts = played(SLIDERS, {"num_envs": 16} | arguments, range(32))
    episodes, rows = rollouts.episodes, rollouts.episodes.step_rows()
    assert episodes.terminated.any()
    np.testing.assert_allclose(episodes.obs[rows + 1, :1], episodes.obs[rows, :1] + 0.3 * episodes.action[rows], 1e-4)
    assert not rollouts.final_success[episodes.terminated].any()  # as the info of the next episode would say
    assert rollouts.success.any()


def test_an_id_with_both_forms_is_batched_when_asked_for_copies():
    assert [Task("CartPole-v1", arguments).spec.batch_size for arguments in ({}, {"num_envs": 32})] == [0, 32]


@pytest.mark.parametrize(
    ("env", "given", "message"),
    [
        (SLIDERS, {"env_kwargs": {"num_envs": 8, "keeps_last": False}}, "would lose its last observation"),
        (COPIES, {"env_noise": 0.1}, "neither action noise nor invented goals"),
        (gymnasium.make_vec("CartPole-v1"), {}, "a function that builds the environment"),
    ],
)
def test_a_refusal_names_the_cause(tmp_path, env, given, message):
    with pytest.raises(BadInput, match=message):
        rl.train(env, run_dir=tmp_path / "run", **KEYWORDS, **given)


@pytest.mark.slow
@pytest.mark.usefixtures("one_thread")
def test_the_example_is_solved_with_few_updates_for_each_step(tmp_path, capsys):
    env = f"{ROOT}/docs/examples/batched_points.py:Points"
    result = rl.train(env, run_dir=tmp_path, n_epochs=1, curve=False)
    final = result.metrics[-1]
    assert final["Test/success_rate"] >= 0.9 > 0.1 > final["DoNothing/success_rate"]
    assert final["updates"] < 0.05 * final["env_steps"]
    assert "1,024 copies, which are seeded together" in capsys.readouterr().out
    assert rl.evaluate(result.run_dir, env)["Test/success_rate"] == final["Test/success_rate"]
