import json
import shutil

import numpy as np
import pytest
import torch

from commands import FIXTURES, metrics
from launch import evaluate, generate, report, train
from launch.cli.train_flags import resolve
from mpi_utils.errors import BadInput
from offline_data import formats
from rl_modules import load_policy
from rl_modules.engine.loop import Loop
from rl_modules.run.context import RunContext
from rl_modules.run.registry import registered_methods
from runs import assert_identical

SMALL = "--method disk --hidden-size 8 --batch-size 8 --update-per-step 0.1 --warmup-episodes 2 --n-test-rollouts 2"
POINT = [*SMALL.split(), "--env", "GatedPoint-v0", "--video", "false", "--device", "cpu", "--pictures", "false"]


def learn(alone, run, *flags):
    train.main(alone, [*POINT, "--run-dir", str(run), *flags])


def loop_of(alone, *flags):
    return Loop(registered_methods()["disk"].build(RunContext(resolve([*POINT, *flags]), alone)), alone, 2)


@pytest.fixture(scope="module")
def run(tmp_path_factory, alone):
    run = tmp_path_factory.mktemp("disk")
    learn(alone, run, "--steps-per-skill", "100,200", "100")
    return run


def test_each_skill_has_its_own_budget_after_its_warm_up(run):
    assert np.diff([0, *(row["env_steps"] for row in metrics(run))]).tolist() == [150, 250, 150]


def test_more_skills_can_be_added_later(tmp_path, alone):
    for skills in ("3", "4"):
        learn(alone, tmp_path / "later", "--steps-per-skill", "100", "--skills", skills)
    learn(alone, tmp_path / "at once", "--steps-per-skill", "100", "--skills", "4")
    assert_identical(tmp_path / "later", tmp_path / "at once")


def test_a_skill_starts_afresh_meets_all_earlier_ones_in_the_present_world_and_never_changes_again(alone):
    loop = loop_of(alone, "--steps-per-skill", "200", "--recollect-episodes", "2", "--lr-actor", "0.03")
    plan, frozen = loop.plan, []
    (store,), (job,), cycles = plan.buffers(), plan.stages[1].jobs, loop.run()
    for skill in range(5):
        held = len(store.episodes)
        next(cycles)  # its warm-up
        assert len(store.episodes) == round(held / 2) + 2
        assert len({store.episodes.action[start].tobytes() for start in store.episodes.starts}) == len(store.episodes)
        assert plan.normalizer.count[0] == 2 * 26
        assert not job.optimizer.second_moment.any()
        assert job.learner.temperature() == pytest.approx(0.1)
        earlier = job.reward.arrays()["earlier"][: job.reward.arrays()["filled"][0]]
        assert len(earlier) == skill * 2 * 25
        assert skill > 2 or (earlier[:, 0] <= 0).all()
        while next(cycles) is None:
            pass
        frozen.append(plan.policy.skill(skill).state_dict())
    torch.testing.assert_close([skill.state_dict() for skill in plan.policy.each_skill()], frozen, rtol=0, atol=0)
    assert not frozen[0]["inputs.standardise.obs.mean"].equal(frozen[1]["inputs.standardise.obs.mean"])


def test_an_old_skill_is_re_collected_through_the_open_gate(alone):
    loop = loop_of(alone, "--steps-per-skill", "100", "--skills-per-world", "1", "--skills", "2")
    cycles, policy = loop.run(), loop.plan.policy
    assert next(filter(None, cycles))["Skill0/end_x"] <= 0
    policy.skills.weights[0, -4:-2] = torch.tensor([50, -50])  # the biases of its mean action
    next(cycles)
    remembered = loop.plan.stages[1].jobs[0].reward.arrays()
    np.testing.assert_allclose(remembered["earlier"][: remembered["filled"][0]].mean(0), [1, -1], atol=0.01)


def test_an_earlier_skill_may_stand_still(alone):
    loop = loop_of(alone, "--steps-per-skill", "100")
    cycles, (job,) = loop.run(), loop.plan.stages[1].jobs
    next(cycles), next(cycles)
    rng = np.random.default_rng(0)
    job.reward.begin_skill(rng.random((600, 2)) * (rng.random((600, 2)) < 0.3), rng)  # many exact zeros
    job.reward.begin_cycle(0.5, rng)
    assert np.isfinite(job.run(1, range(2))["Loss/critic"])


def test_time_outs_bootstrap_and_falls_do_not_and_early_ends_are_made_up_for(alone):
    falling = ["--env", "Hopper-v5", "--env-kwargs", '{"terminate_when_unhealthy": true, "max_episode_steps": 100}']
    falling += ["--test-steps", "5", "--action-repeat", "1"]
    for flags, ends in (([], False), (falling, True)):
        loop = loop_of(alone, "--steps-per-skill", "400", "--warmup-episodes", "1", *flags)
        next(filter(None, loop.run()))
        assert 425 <= loop.progress.env_steps < 700
        (job,) = loop.plan.stages[1].jobs
        assert any((batch["continues"] == 0).any() for batch in job.batches(range(100))) == ends


def test_a_skill_loads_acts_and_is_scored_on_its_own(run, alone, capsys):
    skill, logged = load_policy(run, skill=1), metrics(run)[-1]
    action = skill(np.zeros(2))
    np.testing.assert_array_equal(action, skill({"observation": np.zeros(2)}))
    assert not np.array_equal(action, load_policy(run, skill=0)(np.zeros(2)))
    evaluate.main(alone, [str(run), "--episodes", "2", "--json"])
    evaluate.main(alone, [str(run), "--skill", "2", "--json"])
    every, one = map(json.loads, capsys.readouterr().out.splitlines())
    assert every["Test/skill_separation"] == logged["Test/skill_separation"]
    assert one["Skill2/end_y"] == pytest.approx(logged["Skill2/end_y"], rel=0.2)  # in other episodes
    for path, number, message in ((run, 3, "no skill 3"), (FIXTURES / "policy-v1.pt", 0, "no skills")):
        with pytest.raises(BadInput, match=message):
            load_policy(path, skill=number)


def test_skills_make_a_dataset_whose_goals_are_where_they_ended(run, tmp_path, alone):
    generate.main(alone, ["--policy", str(run), "--episodes", "12", "--out", str(tmp_path)])
    dataset = formats.read(tmp_path)
    episodes = dataset.episodes
    np.testing.assert_array_equal(episodes.goal[episodes.starts], episodes.achieved[episodes.starts + episodes.lengths])
    first_actions = [load_policy(run, skill=skill)(np.zeros(2)) for skill in range(3)]
    gaps = np.linalg.norm(episodes.action[episodes.starts][:, None] - first_actions, axis=2)
    assert gaps.min(1).max() < 1e-6
    assert set(gaps.argmin(1)) == {0, 1, 2}
    assert dataset.record["env_kwargs"]["world"] == 0  # three skills never saw the gate open


def test_a_report_compares_skills(run, tmp_path):
    report.main([str(run), "--out", str(tmp_path)])
    assert f"| {metrics(run)[-1]['Test/skill_separation']:.2f} |" in (tmp_path / "table.md").read_text()
    with pytest.raises(BadInput, match="no score in common"):
        report.main([str(run), str(FIXTURES / "run-v1"), "--out", str(tmp_path)])


@pytest.mark.parametrize("name", ["run-v1-disk", "run-v1-ecrl"])
def test_a_stored_run_goes_on(tmp_path, alone, name):
    run = shutil.copytree(FIXTURES / name, tmp_path / "run")
    rows, command = metrics(run), json.loads((run / "config.json").read_text())["command"]
    train.main(alone, [*command, "--run-dir", str(run), "--n-epochs", "3"])
    assert metrics(run)[:2] == rows
    assert metrics(run)[2]["updates"] == 3 * rows[0]["updates"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--steps-per-skill 0", "whole number"),
        ("--steps-per-skill 100 many", "not 'many'"),
        ("--steps-per-skill ,", "needs a number"),
        ("--steps-per-skill 1 2 3 --skills 2", "3 budgets for 2"),
        ("--steps-per-skill 100 --n-cycles 2", "--n-cycles has no meaning"),
        ("--skills 5000", "at most 1000"),
        ("--relabel-percent 0.5", "has no goals"),
        ("--stop-at-success 0.9", "has no goals"),
        ("--warmup-episodes 0", "at least 1"),
        ("--method sac --skills 2", "--skills has no meaning"),
        ('--env-kwargs {"world":2}', "from 0 to 1"),
        ("--env CartPole-v1", "whose actions are discrete"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tmp_path, alone, flags, message):
    with pytest.raises(BadInput, match=message):
        learn(alone, tmp_path, *flags.split())
