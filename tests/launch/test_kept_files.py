"""What a run keeps besides its latest policy."""

import csv
import json
import shutil

import imageio.v3
import numpy as np
import pytest
import torch

from commands import FIXTURES, TOY, metrics
from launch import dataset, evaluate
from mpi_utils.errors import BadInput
from offline_data import formats
from rl_modules.run.snapshots import Snapshots, best_row
from runs import TINY_BY_METHOD, newest_state, train_here

FLAGS = ["--n-epochs", "6", "--keep-every", "2", "--warmup-episodes", "5", "--n-test-rollouts", "20"]
FLAGS += ["--episodes-per-cycle", "8"]


def kept(run):
    files = [run / "best.pt", *sorted(run.glob("policies/*"))]
    return {file.name: torch.load(file, weights_only=True)["state"] for file in files}


def scores(alone, capsys, policy, *flags):
    evaluate.main(alone, [str(policy), "--env", TOY, "--json", *map(str, flags)])
    return json.loads(capsys.readouterr().out.splitlines()[-1])


@pytest.fixture(scope="module")
def run(tmp_path_factory, alone):
    train_here(alone, folder := tmp_path_factory.mktemp("kept"), *FLAGS, "--lr-actor", "0.05")
    return folder


def test_the_best_and_every_nth_policy_score_as_their_epochs_did(run, alone, capsys):
    rows, best = metrics(run), json.loads((run / "summary.json").read_text())["best"]
    assert best["Test/success_rate"] == max(row["Test/success_rate"] for row in rows)
    assert list(kept(run)) == ["best.pt", "epoch-2.pt", "epoch-4.pt", "epoch-6.pt"]
    for name, row in (("best.pt", best), ("policies/epoch-2.pt", rows[1]), ("policies/epoch-4.pt", rows[3])):
        assert scores(alone, capsys, run / name, "--episodes", 20)["Test/final_distance"] == row["Test/final_distance"]


def test_a_later_and_worse_policy_does_not_replace_the_best(tmp_path, alone, monkeypatch):
    successes = iter([0.2, 0.9, 0.5, 0.9, 0.1, 0.1])
    monkeypatch.setattr(
        "rl_modules.engine.loop.means_of",
        lambda *_, **__: {"Test/success_rate": next(successes), "Test/discounted_return": 0},
    )
    train_here(alone, tmp_path, *FLAGS)
    assert best_row(metrics(tmp_path), "success_rate")["epoch"] == 2
    torch.testing.assert_close(kept(tmp_path)["best.pt"], kept(tmp_path)["epoch-2.pt"], rtol=0, atol=0)


def test_files_that_a_kill_prevented_are_written_by_the_resume(run, tmp_path, alone, monkeypatch):
    keep, seen = Snapshots.keep, set()

    def killed_the_first_time(self, epoch, history):
        if epoch not in seen:
            seen.add(epoch)
            raise KeyboardInterrupt
        keep(self, epoch, history)

    monkeypatch.setattr(Snapshots, "keep", killed_the_first_time)
    for _ in range(6):
        with pytest.raises(KeyboardInterrupt):
            train_here(alone, tmp_path, *FLAGS, "--lr-actor", "0.05")
    train_here(alone, tmp_path, *FLAGS, "--lr-actor", "0.05")
    torch.testing.assert_close(kept(tmp_path), kept(run), rtol=0, atol=0)


def test_training_episodes_are_scored_as_replay_holds_them(run, tmp_path, alone):
    dataset.main(alone, ["convert", str(run), str(tmp_path / "replay"), "--to", "native"])
    episodes = formats.read(tmp_path / "replay").episodes
    assert len(episodes) == newest_state(run)[1]["episodes"] == 5 + 6 * 16
    reached = (
        (np.linalg.norm(episodes.achieved - episodes.goal, axis=1) < 0.2).reshape(-1, 16)[5:, 1:].reshape(6, 16, 15)
    )
    assert [row["Train/success_rate"] for row in metrics(run)] == pytest.approx(reached[..., -1].mean(1))
    assert [row["Train/env_return"] for row in metrics(run)] == pytest.approx(reached.sum(2).mean(1) - 15)
    train_here(alone, tmp_path / "offline", "--method", "gcsl", "--dataset", tmp_path / "replay")
    assert "Train/success_rate" not in metrics(tmp_path / "offline")[0]


def test_a_replay_that_has_wrapped_converts_without_its_relabelled_copies(tmp_path, alone):
    for name, flags in (
        ("plain", []),
        ("copies", ["--relabel-at", "store", "--replay-k", "2", "--buffer-size", "400"]),
    ):
        train_here(alone, tmp_path / name, "--warmup-episodes", "5", "--random-eps", "1", *flags)
        dataset.main(alone, ["convert", str(tmp_path / name), str(tmp_path / f"{name}-data"), "--to", "native"])
    plain, latest = (formats.read(tmp_path / f"{name}-data").episodes for name in ("plain", "copies"))
    assert 5 < len(latest) < len(plain)
    np.testing.assert_array_equal(latest.goal, plain.goal[-len(latest.goal) :])


def test_a_stored_run_converts_and_one_without_replay_is_refused(tmp_path, alone, capsys):
    dataset.main(alone, ["info", str(FIXTURES / "run-v1"), "--json"])
    assert json.loads(capsys.readouterr().out)["episodes"] == 3
    shutil.copy(FIXTURES / "run-v1" / "config.json", tmp_path)
    with pytest.raises(BadInput, match="no checkpoint"):
        dataset.main(alone, ["info", str(tmp_path)])


def test_evaluate_writes_a_line_for_each_episode(run, tmp_path, alone, capsys):
    means = scores(alone, capsys, run, "--episodes", 7, "--table", tmp_path / "new" / "each.csv")
    lines = list(csv.DictReader((tmp_path / "new" / "each.csv").read_text().splitlines()))
    assert [line["episode"] for line in lines] == list("0123456")
    for column, key in (("success", "success_rate"), ("final_distance", "final_distance")):
        assert np.mean([float(line[column]) for line in lines]) == pytest.approx(means[f"Test/{key}"])
    scores(alone, capsys, FIXTURES / "run-v1-disk", "--episodes", 2, "--table", tmp_path / "skills.csv")
    assert [line["skill"] for line in csv.DictReader((tmp_path / "skills.csv").read_text().splitlines())] == list(
        "0011"
    )


def test_each_skill_is_kept_as_its_epoch_ends(tmp_path, alone):
    train_here(alone, tmp_path, "--method", "disk", *TINY_BY_METHOD["disk"], "--keep-every", 1)
    assert [int(state["skills.count"]) for state in kept(tmp_path).values()] == [2, 1, 2]


@pytest.mark.usefixtures("gl")
def test_videos_of_every_nth_epoch_as_mp4(tmp_path, alone):
    flags = ["--env", "PointUMaze-v0", "--env-kwargs", '{"max_episode_steps": 6}', "--warmup-episodes", 2]
    train_here(alone, tmp_path, *flags, "--n-epochs", 3, "--video-every", 2, "--video-format", "mp4")
    assert sorted(file.name for file in (tmp_path / "videos").iterdir()) == ["epoch-2.json", "epoch-2.mp4"]
    assert len(imageio.v3.imread(tmp_path / "videos" / "epoch-2.mp4", plugin="FFMPEG")) == 12
