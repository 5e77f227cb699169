"""The options that DDPG, TD3, SAC and TQC share, through their methods."""

import numpy as np
import pytest
import torch

from commands import FIXTURES, SHORT, TOY, metrics
from launch import train
from launch.cli.train_flags import resolve, resolve_run
from mpi_utils.errors import BadInput
from rl_modules import load_policy
from rl_modules.engine.loop import Loop
from rl_modules.run.context import RunContext
from rl_modules.run.registry import registered_methods
from rl_modules.run.warm_start import read_learner
from runs import train_here

METHODS = ["ddpg", "td3", "sac", "tqc"]


def warmed_up(world, *flags):
    settings = resolve(["--env", TOY, "--hidden-size", "16", "--warmup-episodes", "20", "--n-batches", "4", *flags])
    plan = registered_methods()[settings.values()["method"]].build(RunContext(settings, world))
    next(Loop(plan, world, 1).run())
    return plan, plan.stages[-1].jobs[0]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("when", ["sample", "store"])
def test_scale_and_repeat_treat_real_and_relabelled_rewards_alike(alone, method, when):
    flags = ["--relabel-at", when, "--reward-scale", "5", "--action-repeat", "3", "--n-step", "1"]
    _, job = warmed_up(alone, "--method", method, *flags)
    assert set(next(job.batches(range(1)))["reward"].tolist()) == {-5, 0}
    assert job.learner.bounds == pytest.approx((-5 / 0.05, 0))


@pytest.mark.parametrize("method", METHODS)
def test_n_step_batches_and_their_priorities(alone, method):
    plan, job = warmed_up(alone, "--method", method, "--n-step", "2", "--gamma", "0.5", "--use-per")
    batch = next(job.batches(range(1)))
    assert set(batch["reward"].tolist()) == {0, -0.5, -1, -1.5}
    assert set(batch["continues"].tolist()) == {0.5, 1}
    assert (batch["importance"] == 1).all()
    job.run(0)
    assert len(plan.learning_state["pool.0.priorities"].unique()) > 100
    assert next(job.batches(range(1)))["importance"].std() > 0.01


def test_replay_k_counts_stored_copies(alone):
    plan, _ = warmed_up(alone, "--relabel-at", "store", "--replay-k", "3")
    assert len(plan.buffers()[0].episodes) == 20 * (1 + 3)


def test_a_delayed_policy_is_left_alone_between_its_updates(alone):
    plan, job = warmed_up(alone, "--method", "td3", "--actor-delay", "3", "--policy-polyak", "0")
    moved = []
    for update in range(6):
        before = plan.policy.actor.linears[0].weight.clone()
        job.run(0, range(update, update + 1))
        moved.append(not torch.equal(before, plan.policy.actor.linears[0].weight))
    assert moved == [False, False, True] * 2


@pytest.mark.parametrize(("update", "factor"), [(9, 1), (10, 1 / 2), (29, 1 / 4), (999, 1 / 4)])
def test_rates_halve_down_to_a_quarter(alone, update, factor):
    _, job = warmed_up(alone, "--lr-actor", "0.01", "--lr-critic", "0.01", "--halve-lr-every", "10")
    before = job.optimizer.flat.values.clone()
    job.run(0, range(update, update + 1))
    # Adam's first step is as long as its rate.
    assert float((job.optimizer.flat.values - before).abs().max()) == pytest.approx(0.01 * factor, rel=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_the_resting_penalty_falls_on_the_rows_at_their_goal_alone(alone, method):
    losses = {}
    for usual, resting in ((1, 4), (1, 0), (5, 0)):
        _, job = warmed_up(alone, "--method", method, "--action-l2", str(usual), "--resting-l2", str(resting))
        batch = next(job.batches(range(1)))
        for is_at_goal in (True, False):
            rows = {name: values[(batch["reward"] == 0) == is_at_goal] for name, values in batch.items()}
            losses[usual, resting, is_at_goal] = job.learner.loss(rows)[0].item()
    assert losses[1, 4, True] == pytest.approx(losses[5, 0, True], abs=1e-5) != losses[1, 0, True]
    assert losses[1, 4, False] == pytest.approx(losses[1, 0, False], abs=1e-5) != losses[5, 0, False]


def test_updates_follow_the_steps_of_episodes_of_any_length(alone):
    flags = ["--env", TOY, "--env-kwargs", '{"quirk": "ends"}', "--warmup-episodes", "0", "--update-per-step", "0.3"]
    loop = Loop(
        registered_methods()["ddpg"].build(RunContext(resolve([*flags, "--hidden-size", "16"]), alone)), alone, 1
    )
    for _ in zip(range(4), loop.run(), strict=False):
        assert loop.progress.updates == int(0.3 * loop.progress.env_steps)
    assert 0 < loop.progress.env_steps < loop.progress.episodes * 15


def test_a_run_starts_from_a_saved_policy_of_another_learner_and_shape(alone):
    saved = load_policy(path := FIXTURES / "policy-v1.pt")
    plan = registered_methods()["sac"].build(
        RunContext(resolve_run(["--method", "sac", "--init-policy", str(path)]), alone)
    )
    plan.hooks.on_start()
    seen = plan.task.envs(1)[0].reset(seed=0)[0]
    np.testing.assert_allclose(plan.policy(seen), saved(seen), atol=1e-6)


def test_that_policy_waits_for_its_critic_and_is_not_needed_to_go_on(tmp_path, alone):
    train_here(alone, tmp_path / "first")
    flags = ["--init-policy", tmp_path / "first", "--warmup-episodes", 2, "--critic-warmup", 20]
    train_here(alone, tmp_path / "second", *flags)
    first, second = (load_policy(tmp_path / name).actor.state_dict() for name in ("first", "second"))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    (tmp_path / "first" / "policy.pt").unlink()
    train_here(alone, tmp_path / "second", *flags, "--n-epochs", 3)
    assert "Loss/actor" in metrics(tmp_path / "second")[-1]


def test_a_run_with_unequal_layers_hands_on_its_widths_and_its_critics(tmp_path, alone):
    def learn(run, *flags):
        train.main(alone, ["--env", TOY, *SHORT, "--batch-size=32", f"--run-dir={tmp_path / run}", *map(str, flags)])

    def learned(run):
        arrays = read_learner(tmp_path / run, resolve(["--method", "sac"]), pytest.fail)
        return {name: array for name, array in arrays.items() if "critics" in name or "temperature" in name}

    learn("first", "--method", "sac", "--hidden-sizes", 24, 8)
    assert load_policy(tmp_path / "first").actor.widths[1:-1] == [24, 8]
    assert learned("first")["critics.layers.1.weight"].shape == (2, 24, 8)
    frozen = ["--init-policy", tmp_path / "first", "--lr-critic", 0, "--polyak", 1, "--seed", 5]
    learn("warm", *frozen, "--init-critics", "--method", "sac", "--lr-alpha", 0)
    np.testing.assert_equal(learned("warm"), learned("first"))
    assert "Loss/actor" in metrics(tmp_path / "warm")[0]  # it need not wait for its critics
    for flags, message in (
        (["--method", "ddpg"], "do not fit this run's"),
        (["--method", "sac", "--layer-norm", "false"], "trained with --layer-norm true"),
        (["--method", "sac", "--init-policy", tmp_path / "first" / "policy.pt"], "needs a run directory"),
    ):
        with pytest.raises(BadInput, match=message):
            learn("refused", *frozen, "--init-critics", *flags)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--hidden-sizes 8 4 --hidden-layers 3", "with --hidden-sizes"),
        ("--init-critics", "no meaning without --init-policy"),
        ("--per-alpha 0.5", "without --use-per"),
        ("--update-per-step 1 --n-batches 3", "with --update-per-step"),
        ("--relabel-at store --replay-k 2.5", "a whole --replay-k"),
        ("--relabel-at store --expert_percent 0.1", "cannot relabel a dataset"),
        ("--method sac --auto-alpha false --lr-alpha 1", "with --auto-alpha false"),
        ("--method outpace --dataset data", "takes no data"),
        ("--method outpace --classifier kernel --classifier-lr 1", "with --classifier kernel"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(line, message):
    with pytest.raises(BadInput, match=message):
        resolve(line.split())


def test_training_episodes_are_cut_and_evaluation_is_not(tmp_path, alone):
    train_here(alone, tmp_path, "--episode-steps", 4, "--warmup-episodes", 3, "--episodes-per-cycle", 2)
    assert [(row["env_steps"], row["Test/episode_length"]) for row in metrics(tmp_path)] == [(28, 15), (44, 15)]


def test_short_tests_spare_all_but_the_last_evaluation(tmp_path, alone):
    train_here(alone, tmp_path, "--stop-at-success", 0.9, "--short-tests", "--n-test-rollouts", 30)
    assert [row.get("Test/episodes") for row in metrics(tmp_path)] == [20, None]
    assert [row.get("DoNothing/episodes") for row in metrics(tmp_path)] == [20, None]
