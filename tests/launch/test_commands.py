import json
import os
import shutil

import pytest
from torch.nn.utils import parameters_to_vector

from commands import FIXTURES, SHORT, TOY, launch, metrics, start
from launch import bench, evaluate
from launch.tools.benchmarks import one_core, race, whole_run
from launch.tools.benchmarks.racer import PEERS, Racer
from mpi_utils.errors import BadInput
from rl_modules.envs.task import Task


def test_training_goes_on_without_rendering_and_a_finished_run_is_left_alone(tmp_path):
    flags = [*SHORT, "--video", "true", "--stop-at-success", "0", "--run-dir", tmp_path]
    shown = launch("train", *flags, variables={"MUJOCO_GL": "no-such-backend"})
    assert shown.stdout.count("libosmesa6") == 1
    assert shown.stderr == ""
    assert len(metrics(tmp_path)) == 1
    before = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert "already finished" in launch("train", *flags).stdout
    assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == before


def test_evaluate_refuses_a_task_of_other_sizes():
    shown = launch("evaluate", FIXTURES / "policy-v1.pt", "--env", "FetchPush", status=2)
    assert len(shown.stderr.splitlines()) == 1
    assert "FetchPush-v4 has observations of 25" in shown.stderr


@pytest.mark.parametrize("command", ["evaluate", "slurm"])
def test_a_reader_that_leaves_early_causes_no_traceback(command):
    reader, writer = os.pipe()
    os.close(reader)
    with start("-m", f"launch.{command}", "--help", stdout=writer) as process:
        os.close(writer)
        assert process.communicate(timeout=60)[1] == "error: standard output was closed.\n"


def test_evaluate_scores_the_same_on_two_ranks(alone, capsys):
    flags = [str(FIXTURES / "policy-v1.pt"), "--episodes", "3", "--json"]
    evaluate.main(alone, flags)
    shared = json.loads(launch("evaluate", *flags, ranks=2).stdout)
    assert shared == pytest.approx(json.loads(capsys.readouterr().out), abs=1e-5)


@pytest.mark.slow
def test_bench_runs_whole_on_two_ranks():
    flags = ["--env", "FetchReach", "--rounds", "1", "--peer-time", "0.5", "--json"]
    figures = json.loads(launch("bench", *flags, ranks=2).stdout)
    assert set(figures["one_core"]) == {"fast", "reference"}
    assert figures["whole_run"]["solved"]
    assert set(figures["peers"]) == {"sb3", "sbx"}
    assert all(peer["seconds"] >= figures["whole_run"]["seconds"] / 2 for peer in figures["peers"].values())


@pytest.mark.slow
@pytest.mark.parametrize("peer", PEERS)
def test_a_peer_learns_an_easy_task_with_its_own_settings(peer):
    racer = Racer(Task(TOY), PEERS[peer], 0)
    point = racer.score()
    assert point["success_rate"] < 0.5
    while point["success_rate"] < 0.9 and point["env_steps"] < 30_000:
        racer.train_until(racer.seconds + 1)
        point = racer.score()
    assert point["success_rate"] >= 0.9


def test_a_peer_that_trains_in_short_turns_learns_and_keeps_every_step():
    racer = Racer(Task(TOY), PEERS["sb3"], 0)
    before = parameters_to_vector(racer.model.actor.parameters())
    while racer.model.num_timesteps <= racer.model.learning_starts:
        racer.train_until(racer.seconds + 0.01)
    assert not parameters_to_vector(racer.model.actor.parameters()).equal(before)
    assert racer.model.replay_buffer.size() * racer.model.n_envs == racer.model.num_timesteps


def test_a_race_ends_when_the_peer_has_solved_the_task_or_used_its_time(alone, monkeypatch):
    monkeypatch.setattr(race, "_SECONDS_BETWEEN_SCORES", 0.001)
    lost = race.measure(alone, PEERS["sb3"], TOY, 0, 0.05, 0.9)
    assert (lost["solved"], lost["seconds"] >= 0.05, lost["env_steps"]) == (False, True, lost["curve"][-1]["env_steps"])
    assert [point["episodes"] for point in lost["curve"]] == [20] * (len(lost["curve"]) - 1) + [100]
    assert "not solved in" in race.describe("sb3", lost, 0.01)
    monkeypatch.setattr(Racer, "act", lambda self, seen, rngs: 2 * (seen["desired_goal"] - seen["achieved_goal"]))
    won = race.measure(alone, PEERS["sb3"], TOY, 0, 1000, 0.9)
    assert (won["solved"], [point["success_rate"] for point in won["curve"]]) == (True, [1])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--peers", "sb4"], "unknown peer 'sb4'"),
        (["--env", "Pendulum-v1"], "task with goals"),
        (["--peers", "sb3", "--peer-time", "0"], "no race without --peer-time"),
    ],
)
def test_a_race_that_cannot_be_run_is_refused_at_once(alone, flags, cause):
    with pytest.raises(BadInput, match=cause):
        bench.main(alone, ["--peer-time", "1", *flags])


def test_bench_reports_ours_the_peer_and_the_floor(alone):
    reference = one_core._measure_preset(alone, ["--preset", "reference", "--n-batches", "2"], 1)
    # Ten passes of 256 rows through about 135,000 weights.
    assert reference["update_gflop"] == pytest.approx(10 * 2 * 256 * 135_000 / 1e9, rel=0.02)
    assert reference["update_over_floor"] == pytest.approx(reference["update_ms"] / reference["floor_ms"])
    assert reference["peer_update_ms"] > 0
    assert 0 < reference["collection_over_physics"] < 1
    figures = whole_run.measure(alone, ["--env", TOY, *SHORT], 0)
    assert figures["solved"]
    assert set(figures["shares"]) == {"collect", "learn", "evaluate", "wait"}


@pytest.mark.equipped
def test_the_doctor_passes_a_sound_machine_and_says_how_to_get_videos(tmp_path):
    lines = launch(
        "doctor", variables={"MUJOCO_GL": "no-such-backend", "XDG_CACHE_HOME": str(tmp_path)}
    ).stdout.splitlines()
    verdicts = {line.split()[1]: line.split()[0] for line in lines}
    compiler = "ok" if shutil.which("cc") else "absent"
    assert verdicts == {"MPI": "ok", "simulator": "ok", "GPU": "absent", "compiler": compiler, "rendering": "absent"}
    assert "2 rank(s)" in lines[0]
    assert "libosmesa6" in lines[-1]


def test_bench_counts_a_gradient_penalty(alone):
    arguments = ["--method", "gofar", "--dataset", str(FIXTURES / "dataset-v1"), "--n-batches", "1", "--disc-iter"]
    one, two = (one_core._measure_preset(alone, [*arguments, steps], 1)["update_gflop"] for steps in "12")
    # Three passes each for both classes and about six for the penalty, of 256 rows through about 8,600 weights.
    assert two - one == pytest.approx(12 * 2 * 256 * 8_600 / 1e9, rel=0.1)
