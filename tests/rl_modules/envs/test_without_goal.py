"""Tasks without a goal, which are trained on their own reward."""

import json

import gymnasium
import numpy as np
import pytest
import torch

import rl_modules as rl
from launch import dataset, export, generate, report
from mpi_utils.errors import BadInput
from offline_data import formats
from rl_modules.acting.behaviours import idle
from rl_modules.acting.rollout import play
from rl_modules.envs.task import Task
from rl_modules.run.resolve import resolve
from runs import KEYWORDS

LEDGE, STEPPED = "toy_tasks:Ledge-v0", "toy_tasks:SteppedLedge-v0"
SMALL = {"hidden_size": 32, "batch_size": 64, "gamma": 0.9, "n_epochs": 1, "video": False, "curve": False}


@pytest.mark.parametrize("arguments", [{}, {"scale": 1e-7}, {"steps_per_action": 3}])
def test_what_a_step_paid_is_stored_however_small(arguments):
    task = Task(LEDGE, arguments)
    episodes = play(task, idle(task.spec), 0, "test", range(3)).episodes
    rows = episodes.step_rows()
    np.testing.assert_allclose(episodes.reward[rows], arguments.get("scale", 1) * (1 + episodes.obs[rows, 0]), 1e-5)


@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize(("env", "method"), [pytest.param(LEDGE, "sac", marks=pytest.mark.slow), (STEPPED, "dqn")])
def test_it_learns_to_stay_near_the_edge_and_values_that_beyond_the_time_limit(tmp_path, capsys, env, method):
    result = rl.train(env, save_dir=tmp_path, n_cycles=15, update_per_step=1, polyak=0.9, **SMALL)
    final = result.metrics[-1]
    assert final["Test/env_return"] > 27 > final["DoNothing/env_return"]  # standing still earns 20
    assert final["Test/episode_length"] > 19  # it knows that a fall ends the pay
    # Rewards near 1.7 are worth 17 for ever. Had the time limit counted as an ending, they would be worth about 11.
    assert final["Train/mean_q"] > 13
    assert (result.outcome, "Test/success_rate" in final) == ("learned", False)
    assert json.loads((result.run_dir / "config.json").read_text())["settings"]["method"] == method
    assert "warning" not in capsys.readouterr().out
    assert rl.evaluate(result.run_dir / "best.pt", env)["Test/env_return"] == pytest.approx(final["Test/env_return"])

    own = gymnasium.make(env.partition(":")[2])
    action = result.policy(seen := np.float32([-0.5]))
    assert action in own.action_space
    assert action > 0
    export.main([str(result.run_dir), "--to", "pt2", "--out", str(tmp_path / "policy.pt2")])
    exported = torch.export.load(tmp_path / "policy.pt2").module()
    np.testing.assert_allclose(exported(torch.tensor(seen[None]))[0], action, atol=1e-5)
    report.main([str(result.run_dir), "--out", str(tmp_path / "report")])
    assert f"| {final['Test/env_return']:.1f} |" in (tmp_path / "report" / "table.md").read_text()


@pytest.mark.parametrize(
    ("env", "given", "message"),
    [
        (LEDGE, {"stop_at_success": 0.9}, "has no goal and reports no success"),
        (LEDGE, {"relabel_percent": 0.5}, "has no goal and is scored by its return"),
        (LEDGE, {"method": "gcsl"}, "needs a task with goals"),
        (LEDGE, {"online": False}, "no default data"),
        (LEDGE, {"method": "outpace"}, "needs a task with goals"),
        (LEDGE, {"method": "dqn"}, "whose actions are continuous"),
        (STEPPED, {"method": "sac"}, "Try --method dqn"),
        (STEPPED, {"lr_actor": 1e-3}, "no meaning for online --method dqn"),
    ],
)
def test_what_does_not_fit_the_task_is_refused(tmp_path, env, given, message):
    with pytest.raises(BadInput, match=message):
        rl.train(env, run_dir=tmp_path / "run", **KEYWORDS, **given)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
@pytest.mark.usefixtures("one_thread")
def test_a_dataset_keeps_the_rewards_and_teaches_a_policy(tmp_path, alone):
    data, copy = str(tmp_path / "data"), str(tmp_path / "copy")
    generate.main(alone, ["--env", STEPPED, "--policy", "random", "--episodes", "150", "--out", data])
    dataset.main(alone, ["convert", data, copy, "--to", "native"])
    episodes = formats.read(tmp_path / "copy").episodes
    rows = episodes.step_rows()
    np.testing.assert_allclose(episodes.reward[rows], 1 + episodes.obs[rows + 1, 0], atol=1e-6)
    final = rl.train(STEPPED, save_dir=tmp_path, dataset=[copy], n_cycles=10, polyak=0.9, **SMALL).metrics[-1]
    assert final["Test/env_return"] > 25 > final["DoNothing/env_return"]
    with pytest.raises(BadInput, match="whose rewards only --to native keeps"):
        dataset.main(alone, ["convert", data, f"{copy}.pkl", "--to", "gofar"])


@pytest.mark.slow
def test_a_task_without_goals_in_a_package_of_goal_tasks_is_not_cut_short():
    settings = resolve({"env": "AdroitHandRelocateSparse-v1"}).values()
    assert (settings["method"], settings["episode_steps"], settings["relabel_percent"]) == ("sac", 0, 0)


@pytest.mark.parametrize(
    ("env", "flags"),
    [
        ("Reacher-v5", "--achieved-goal 8:10 --desired-goal zero"),
        ("Pusher-v5", "--achieved-goal 17:19 --desired-goal 20:22"),
        ("Pendulum-v1", None),
        ("Hopper-v5", None),
    ],
)
def test_a_goal_among_the_columns_is_pointed_out(env, flags):
    assert [flags in finding for finding in Task(env).findings] == [True] * bool(flags)


def test_a_task_that_reports_success_can_stop_at_it(tmp_path):
    def succeeding():
        env = gymnasium.make(LEDGE)
        step = env.step
        env.step = lambda action: (*step(action)[:4], {"success": True})
        return env

    result = rl.train(succeeding, run_dir=tmp_path, stop_at_success=0.9, **KEYWORDS)
    assert [row["Test/env_success"] for row in result.metrics] == [1]
