"""The real point maze from end to end, on a small dataset."""

import json
import shutil

import numpy as np
import pytest

from commands import launch, metrics
from launch import dataset, evaluate, generate, train
from mpi_utils.errors import BadInput
from rl_modules import load_policy
from rl_modules.data.generation import name_by_weights
from rl_modules.envs.tasks.ogbench import datasets
from rl_modules.envs.tasks.ogbench.env import OGBench

ogbench = pytest.importorskip("ogbench")

MAZE = "pointmaze-large-stitch-v0"
EPISODES = ["--env", MAZE, "--episodes", "200"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, alone):
    """Holds the data, the same as OGBench's files, and a run on those."""
    folder = tmp_path_factory.mktemp("ogbench")
    launch("generate", *EPISODES, "--out", folder / "made", ranks=2)
    dataset.main(alone, ["convert", f"{folder}/made", f"{folder}/ogbench/{MAZE}.npz", "--to", "ogbench"])
    flags = "--method gciql --graph-search --graph-nodes 500 --n-cycles 25 --n-test-rollouts 5 --video false"
    train.main(alone, [*flags.split(), "--env", MAZE, "--data-dir", str(folder), "--run-dir", f"{folder}/run"])
    return folder


def scored(alone, capsys, *arguments):
    capsys.readouterr()
    evaluate.main(alone, [*map(str, arguments), "--episodes", "5", "--json"])
    return json.loads(capsys.readouterr().out)


@pytest.mark.slow
def test_graph_search_crosses_a_maze_that_the_policy_alone_cannot(folder, alone, capsys):
    last = metrics(folder / "run")[-1]
    assert last["Test/success_rate"] == np.mean([last[f"Test/task{task}_success"] for task in range(1, 6)]) >= 0.8
    assert scored(alone, capsys, folder / "run")["Test/episode_length"] == last["Test/episode_length"]
    assert scored(alone, capsys, folder / "run", "--graph-search", "false")["Test/success_rate"] <= 0.4
    assert (folder / "run" / "pictures" / "maze.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_default_method_goes_round_the_teleports(alone, tmp_path):
    """Taking a teleport, one episode in three would end in a dead end."""
    maze = ["--env", "pointmaze-teleport-stitch-v0"]
    generate.main(alone, [*maze, "--episodes", "1500", "--out", f"{tmp_path}/data"])
    flags = f"--dataset {tmp_path}/data --run-dir {tmp_path}/run --n-test-rollouts 10 --video false --pictures false"
    train.main(alone, [*maze, *flags.split()])
    assert metrics(tmp_path / "run")[-1]["Test/success_rate"] >= 0.9
    steps = load_policy(tmp_path / "run").waypoints.graph().steps
    entrance, exits = np.array([20.0, 12]), np.array([[24.0, 0], [0, 20], [36, 20]])
    assert steps(entrance, entrance, exits).min() > 50


def test_ant_datasets_share_the_expert_that_the_first_one_trains(alone, tmp_path, monkeypatch):
    brief = {"n_epochs": 1, "n_cycles": 1, "warmup_episodes": 1, "update_per_step": 0.01, "n_test_rollouts": 1}
    monkeypatch.setattr(datasets, "_ANT_EXPERT", datasets._ANT_EXPERT | brief | {"curve": False})
    expert, written = tmp_path / "online-ant-xy-v0" / "policy.pt", set()
    for kind, steps in (("stitch", 200), ("explore", 500)):
        generate.main(alone, ["--env", f"antmaze-medium-{kind}-v0", "--episodes", "1", "--out", f"{tmp_path}/{kind}"])
        assert np.load(tmp_path / kind / "obs.npy").shape == (steps + 1, 29)
        assert name_by_weights(load_policy(expert)) in (tmp_path / kind / "manifest.json").read_text()
        written.add(expert.stat().st_mtime_ns)
    assert len(written) == 1


def test_the_logged_validation_loss_is_that_of_the_validation_file(folder, alone, tmp_path):
    """An untrained policy hardly acts, so its cloning loss is the actions' mean square. Halved, they give a quarter."""
    held_out = shutil.copytree(folder / "ogbench", tmp_path / "ogbench") / f"{MAZE}-val.npz"
    arrays = dict(np.load(held_out))
    np.savez(held_out, **arrays | {"actions": arrays["actions"] / 2})
    flags = "--method gcbc --lr-actor 0 --n-epochs 1 --n-cycles 1 --n-test-rollouts 1 --do-nothing false --video false"
    train.main(alone, [*flags.split(), "--env", MAZE, "--data-dir", str(tmp_path), "--run-dir", f"{tmp_path}/run"])
    last = metrics(tmp_path / "run")[-1]
    assert last["Validation/actor"] == pytest.approx(last["Loss/actor"] / 4, rel=0.15)


def test_a_loaded_policy_searches_by_itself(folder):
    policy, env = load_policy(folder / "run"), OGBench(MAZE)
    seen = env.reset(seed=0)[0]
    for _ in range(1000):
        seen, _, ended, *_ = env.step(policy(seen))
        if ended:
            break
    assert ended


def test_ogbenchs_own_loader_opens_what_we_write(folder):
    _, data, validation = ogbench.make_env_and_datasets(MAZE, dataset_path=f"{folder}/ogbench/{MAZE}.npz")
    assert (len(data["actions"]), len(validation["actions"])) == (200 * 200, 20 * 200)
    moves = data["next_observations"] - data["observations"]
    assert np.median(np.abs(moves - 0.2 * data["actions"])) < 1e-5


def test_an_episode_is_the_same_at_any_rank_count(folder, alone, tmp_path):
    generate.main(alone, ["--env", MAZE, "--episodes", "3", "--out", f"{tmp_path}/few"])
    few = np.load(tmp_path / "few" / "obs.npy")
    np.testing.assert_array_equal(few, np.load(folder / "made" / "obs.npy")[: 3 * 201])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--env cube-single-play-v0 --method gciql", r"takes about \d+ min(.|\n)*launch.generate --env cube-single"),
        ("--env antmaze-medium-navigate-v0", r"once its expert is trained(.|\n)*launch.generate --env antmaze"),
        ("--env antsoccer-arena-navigate-v0 --method hiql", "must be downloaded"),
        (f"--env {MAZE} --relative-goal false", "needs --relative-goal true"),
        (f"--env {MAZE} --method gcivl --value-goals 0.5 0.6 0", "three shares that add up to 1"),
    ],
)
def test_missing_data_and_impossible_shares_get_one_message(alone, tmp_path, flags, message):
    with pytest.raises(BadInput, match=message):
        train.main(alone, [*flags.split(), "--data-dir", str(tmp_path), "--run-dir", f"{tmp_path}/run"])
