import gzip

import gymnasium
import numpy as np
import pytest

from data_tasks import Rover, walks
from mpi_utils.errors import BadInput
from offline_data import formats
from rl_modules.acting.behaviours import uniform
from rl_modules.acting.rollout import play
from rl_modules.data.checks import fitted
from rl_modules.envs.task import Task

EVEN, UNEVEN = walks([25] * 20), walks([9, 25, 14, 25, 25, 11, 25, 18])


def rows_of(episodes):
    """D4RL's arrays, with `timeouts` on each episode's last row."""
    return {
        "observations": np.vstack([states[:-1] for states, _ in episodes]),
        "next_observations": np.vstack([states[1:] for states, _ in episodes]),
        "actions": np.vstack([actions for _, actions in episodes]),
        "timeouts": np.hstack([np.arange(len(actions), 0, -1) == 1 for _, actions in episodes]),
        "terminals": np.zeros(sum(len(actions) for _, actions in episodes), bool),
    }


def read(tmp_path, arrays, without=()):
    np.savez(tmp_path / "data.npz", **{key: array for key, array in arrays.items() if key not in without})
    return formats.read(tmp_path / "data.npz").episodes


def assert_holds(found, episodes, lacks_last=False):
    stop = -1 if lacks_last else None
    assert found.lengths.tolist() == [len(actions[:stop]) for _, actions in episodes]
    np.testing.assert_array_equal(found.obs, np.vstack([states[:stop] for states, _ in episodes]))
    np.testing.assert_array_equal(found.action[found.step_rows()], np.vstack([each[:stop] for _, each in episodes]))


@pytest.mark.parametrize("episodes", [EVEN, UNEVEN])
def test_next_observations_show_the_resets_that_no_flag_does(tmp_path, episodes):
    assert_holds(read(tmp_path, rows_of(episodes), ["timeouts"]), episodes)


@pytest.mark.parametrize("without", [[], ["terminals"]])
def test_a_time_limit_is_found_from_the_states_alone(tmp_path, without):
    assert_holds(read(tmp_path, rows_of(EVEN), ["timeouts", "next_observations", *without]), EVEN, lacks_last=True)


@pytest.mark.parametrize("flags_endings", [False, True])
def test_a_collision_is_not_taken_for_a_reset(tmp_path, push, flags_endings):
    played = play(push, uniform(push.spec), 0, "collisions", range(20)).episodes
    rows = played.step_rows()
    flags = dict.fromkeys(("terminals", "rewards"), np.arange(1000) % 50 == 49) if flags_endings else {}
    found = read(tmp_path, {"observations": played.obs[rows], "actions": played.action[rows], **flags})
    assert found.lengths.tolist() == [49] * 20


def test_the_time_limit_counts_from_each_flagged_ending(tmp_path):
    episodes = walks(3 * [9, 25, 14, 25, 25, 11, 25, 18])
    rows = rows_of(episodes)
    early = np.repeat([len(actions) < 25 for _, actions in episodes], [len(actions) for _, actions in episodes])
    found = read(tmp_path, rows | {"terminals": rows["timeouts"] & early}, ["timeouts", "next_observations"])
    assert_holds(found, episodes, lacks_last=True)


def test_next_observations_made_by_shifting_do_not_lead_into_the_next_episode(tmp_path):
    rows = rows_of(EVEN)
    found = read(tmp_path, rows | {"next_observations": np.roll(rows["observations"], -1, 0)})
    assert_holds(found, EVEN, lacks_last=True)


@pytest.mark.parametrize("without", [[], ["timeouts"], ["next_observations"], ["timeouts", "next_observations"]])
def test_terminals_that_stay_on_at_the_goal_lose_no_step(tmp_path, without):
    found = read(tmp_path, rows_of(EVEN) | {"terminals": np.arange(500) % 25 >= 18}, without)
    assert_holds(found, EVEN, lacks_last="next_observations" in without)
    assert not found.terminated.any()


def test_one_flag_for_both_kinds_of_ending_does_not_make_the_time_limit_a_termination(tmp_path):
    rows = rows_of(UNEVEN)
    found = read(tmp_path, rows | {"terminals": rows["timeouts"]}, ["timeouts"])
    assert_holds(found, UNEVEN)
    assert found.terminated.tolist() == (found.lengths < 25).tolist()


@pytest.mark.parametrize("without", [[], ["next_observations"], ["timeouts", "next_observations"]])
@pytest.mark.parametrize("order", [np.random.default_rng(0).permutation(500), np.arange(500).reshape(20, 25).T.ravel()])
def test_shuffled_or_interleaved_rows_are_refused(tmp_path, order, without):
    rows = rows_of(EVEN)
    rows |= {"terminals": rows["timeouts"]} if "timeouts" in without else {}
    with pytest.raises(BadInput, match="form no episodes"):
        read(tmp_path, {key: array[order] for key, array in rows.items()}, without)


@pytest.mark.parametrize("join", [np.stack, np.vstack])
def test_plain_observations_and_actions(tmp_path, join):
    states, actions = map(join, zip(*EVEN, strict=True))
    assert_holds(read(tmp_path, {"observations": states, "actions": actions}), EVEN)


def test_the_padding_of_short_episodes_is_left_out(tmp_path):
    def padded(rows, count):
        return np.pad(rows, [(0, count - len(rows)), (0, 0)])

    arrays = {"observations": [padded(s, 26) for s, _ in UNEVEN], "actions": [padded(a, 25) for _, a in UNEVEN]}
    assert_holds(read(tmp_path, arrays | {"dones": [np.arange(25) == len(a) - 1 for _, a in UNEVEN]}), UNEVEN)


@pytest.mark.parametrize("compact", [True, False])
def test_what_ogbenchs_loader_returns(tmp_path, compact):
    from ogbench.utils import load_dataset

    np.savez(
        tmp_path / "hosted.npz",
        observations=np.vstack([states for states, _ in EVEN]),
        actions=np.vstack([[*actions, [0, 0]] for _, actions in EVEN]),
        terminals=np.arange(520) % 26 == 25,
    )
    found = read(tmp_path, load_dataset(tmp_path / "hosted.npz", compact_dataset=compact))
    assert_holds(found, EVEN)
    assert not found.terminated.any()


@pytest.mark.parametrize("form", ["ragged", "block"])
def test_baselines_actions_of_mixed_kinds_of_number(tmp_path, form):
    obs, acs = np.empty(2, object), np.empty(2, object)
    for number, (states, _) in enumerate(EVEN[:2]):
        obs[number] = [dict.fromkeys(("observation", "achieved_goal", "desired_goal"), state) for state in states]
        acs[number] = [[np.float32(0.25), step % 2] for step in range(25)]
    found = read(tmp_path, {"obs": obs, "acs": acs if form == "ragged" else np.array(acs.tolist(), object)})
    assert found.action[found.step_rows()].tolist() == [[0.25, step % 2] for step in range(25)] * 2


@pytest.mark.filterwarnings("ignore")
def test_minaris_further_keys_reach_the_networks_in_the_tasks_order(tmp_path, monkeypatch):
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env, actions = gymnasium.make("Rover-v0", battery=True), np.ones((20, 2), np.float32)
    seen = [env.reset(seed=0)[0], *(env.step(action)[0] for action in actions)]
    space = gymnasium.vector.utils.batch_space(env.observation_space, 21)
    stacked = gymnasium.vector.utils.concatenate(env.observation_space, seen, space.sample())
    flags = {"rewards": np.zeros(20), "terminations": np.zeros(20, bool), "truncations": np.arange(20) == 19}
    episode = minari.data_collector.EpisodeBuffer(observations=stacked, actions=actions, infos={}, **flags)
    minari.create_dataset_from_buffers("rover-v0", [episode], env)
    place = Rover().reset(seed=0)[0]["observation"]
    for kwargs, expected in (({}, [*place, *(3 * place), 5]), ({"only_goal_keys": True}, place)):
        task = Task("data_tasks:Rover-v0", {"battery": True} | kwargs)
        np.testing.assert_allclose(fitted(formats.read(tmp_path / "rover-v0"), task).episodes.obs[0], expected, 1e-6)


@pytest.mark.parametrize(
    ("name", "contents", "kind"),
    [
        ("episodes", b"PAR1\x15\x04", "a Parquet file"),
        ("log.csv", b"x,y\n1,2\n", "a CSV table"),
        ("buffer.pkl.gz", gzip.compress(b"x", mtime=0), "a compressed archive"),
        ("buffer.pkl", b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        ("set/features.json", b"{}", "an RLDS dataset"),
    ],
)
def test_files_that_are_not_read_are_named(tmp_path, name, contents, kind):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(BadInput, match=f"is {kind}"):
        formats.read(tmp_path / name.partition("/")[0])


def test_an_npz_of_other_arrays_is_told_which_it_needs(tmp_path):
    with pytest.raises(BadInput, match=r"an npz file of states, moves\. A dataset needs the keys observations"):
        read(tmp_path, {"states": [0], "moves": [0]})
