import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from commands import FIXTURES, TOY
from her_modules.episodes import COLUMNS, OBSERVATION_KEYS
from made_up import labelled
from mpi_utils.errors import BadInput
from offline_data import formats, native
from offline_data.dataset import Dataset, check_finite
from offline_data.formats import gofar, minari, ogbench
from rl_modules.acting.policy_file import load_policy
from rl_modules.envs.catalog import public_spec
from rl_modules.envs.task import Task


def dataset_of(lengths, terminated=False):
    episodes = labelled(lengths, terminated=terminated)
    episodes.action[episodes.starts + episodes.lengths] = 0
    episodes.goal[:, 1] = 7
    return Dataset(episodes, Path("made-up"), "native", {"env": "Made-v0", "seed": 3})


def assert_same(ours, theirs):
    for name in (*COLUMNS, "lengths", "terminated"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), name)


def write_minari(dataset, path):
    task = Task(TOY)
    minari.write(dataset, path, task.envs(1)[0], public_spec(task.id, task.kwargs), task.reward)


WRITERS = {"native": native.write_whole, "ogbench": ogbench.write, "minari": write_minari, "gofar": gofar.write}


@pytest.mark.parametrize("format", ["native", "ogbench", "minari"])
@given(lengths=st.lists(st.integers(1, 6), min_size=1, max_size=4), terminated=st.booleans())
def test_a_round_trip_loses_nothing(tmp_path_factory, format, lengths, terminated):
    dataset, path = dataset_of(lengths, terminated), tmp_path_factory.mktemp("trip") / "no suffix"
    WRITERS[format](dataset, path)
    back = formats.read(path)
    assert (back.format, back.record) == (format, dataset.record)
    assert_same(back.episodes, dataset.episodes)


def gofar_arrays(steps=49, episodes=3):
    rng = np.random.default_rng(0)
    goals = np.repeat(rng.random((episodes, 1, 3)), steps, 1)
    o, ag = rng.random((episodes, steps + 1, 10)), rng.random((episodes, steps + 1, 3))
    return {"o": o, "ag": ag, "g": goals, "u": rng.random((episodes, steps, 4))}


def read_pickled(path, contents, protocol=4):
    path.write_bytes(pickle.dumps(contents, protocol))
    return formats.read(path)


@pytest.mark.parametrize("steps", [49, 50])
def test_gofar_pickles_keep_their_layout(tmp_path, steps):
    arrays = gofar_arrays(steps)
    dataset = read_pickled(tmp_path / "in.pkl", arrays)
    assert dataset.episodes.lengths.tolist() == [steps] * 3
    gofar.write(dataset, tmp_path / "out.pkl")
    written = (tmp_path / "out.pkl").read_bytes()
    assert b"numpy._core" not in written, "numpy 1 could not open it"
    np.testing.assert_equal(pickle.loads(written), {key: array.astype(np.float32) for key, array in arrays.items()})
    assert_same(formats.read(tmp_path / "out.pkl").episodes, dataset.episodes)


VARIATIONS = {
    "extra keys": lambda arrays: arrays | {"info": np.array([{"a": np.float32(1)}]), "r": np.zeros(7), "n": {1}},
    "lists": lambda arrays: {key: list(array) for key, array in arrays.items()},
    "plain numbers": lambda arrays: {key: array.tolist() for key, array in arrays.items()},
    "column order": lambda arrays: {key: np.asfortranarray(array) for key, array in arrays.items()},
    "big-endian": lambda arrays: {key: array.astype(">f8") for key, array in arrays.items()},
    "a goal per row": lambda arrays: arrays | {"g": arrays["g"][:, [0] * 50]},
    "stale first goals": lambda arrays: (
        arrays | {"g": np.hstack([np.roll(arrays["g"][:, :1], 1, 0), arrays["g"][:, 1:]])}
    ),
}


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("variation", VARIATIONS)
def test_variations_of_a_pickle_read_alike(tmp_path, variation, protocol):
    varied = read_pickled(tmp_path / "varied", VARIATIONS[variation](gofar_arrays()), protocol)
    assert_same(varied.episodes, read_pickled(tmp_path / "clean", gofar_arrays()).episodes)
    assert bool(varied.notes) == (variation == "stale first goals")


def test_a_pickle_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(BadInput, match=r"asks to run posix\.mkdir"):
        read_pickled(tmp_path / "trap.pkl", gofar_arrays() | {"extra": Trap()})
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"u": np.zeros((3, 47, 4))}, "episode 0: 47 actions do not go with 50 observations"),
        ({"u": np.zeros((2, 49, 4))}, "episode 2: some keys end here"),
        ({"u": [np.zeros((49, 4)), np.zeros((49, 5)), np.zeros((49, 4))]}, "episode 1: 'action' has 5 values"),
        ({"g": np.zeros((3, 49, 2))}, "differ in size"),
        ({"o": np.full((3, 50, 10), "text")}, "not of numbers"),
    ],
)
def test_arrays_that_do_not_fit_name_the_file_and_the_episode(tmp_path, change, message):
    with pytest.raises(BadInput, match=f"bad.pkl.*{message}"):
        read_pickled(tmp_path / "bad.pkl", gofar_arrays() | change)


def test_a_nan_is_located():
    dataset = dataset_of([3] * 450)
    dataset.episodes.achieved[4 * 431 + 2, 1] = np.nan
    check_finite(dataset, range(431))
    with pytest.raises(BadInput, match="made-up, episode 431, step 2: 'achieved'"):
        check_finite(dataset, range(100, 450))


@pytest.mark.parametrize("format", WRITERS)
@given(kept=st.floats(0, 0.95))
def test_a_truncated_file_is_refused_by_name(tmp_path_factory, format, kept):
    path = tmp_path_factory.mktemp("cut") / "data-set"
    WRITERS[format](dataset_of([20] * 5), path)
    file = {"native": path / "obs.npy", "minari": path / "data" / "main_data.hdf5"}.get(format, path)
    os.truncate(file, int(kept * file.stat().st_size))
    with pytest.raises(BadInput, match="data-set"):
        formats.read(path)


def test_a_truncated_native_array_names_the_episode(tmp_path):
    native.write_whole(dataset_of([20] * 5), tmp_path)
    os.truncate(tmp_path / "obs.npy", (tmp_path / "obs.npy").stat().st_size - 8 * 22)
    with pytest.raises(BadInput, match="truncated in episode 3"):
        formats.read(tmp_path)


def test_plain_ogbench_files_drop_the_last_action_and_mark_no_ending(tmp_path):
    rows = np.arange(5, dtype=np.float32)[:, None]
    np.savez(tmp_path / "d.npz", observations=rows, actions=rows + 10, terminals=[0, 0, 1, 0, 1], qpos=rows)
    episodes = formats.read(tmp_path / "d.npz").episodes
    assert episodes.lengths.tolist() == [2, 1]
    assert episodes.action.ravel().tolist() == [10, 11, 0, 13, 0]
    assert episodes.goal.ravel().tolist() == [2, 2, 2, 4, 4]
    assert not episodes.terminated.any()


def test_minari_itself_opens_what_we_write_and_builds_no_environment_for_us(tmp_path, monkeypatch):
    import minari as library

    write_minari(dataset_of([2, 3]), tmp_path / "ours-v0")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    opened = library.load_dataset("ours-v0")
    assert (opened.total_episodes, opened.total_steps, opened[1].truncations.tolist()) == (2, 5, [False, False, True])
    metadata = tmp_path / "ours-v0" / "data" / "metadata.json"
    metadata.write_text(json.dumps({k: v for k, v in json.loads(metadata.read_text()).items() if k != "action_space"}))
    with pytest.raises(BadInput, match="records no observation and action spaces"):
        formats.read(tmp_path / "ours-v0")


def test_minari_data_is_found_by_its_id_and_a_newer_version_is_named(tmp_path, monkeypatch):
    (tmp_path / "maze").mkdir()
    write_minari(dataset_of([2, 3]), tmp_path / "maze" / "ours-v0")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    assert formats.read(Path("maze/ours-v0")).episodes.steps == 5
    metadata = tmp_path / "maze" / "ours-v0" / "data" / "metadata.json"
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | {"minari_version": "9.0.0"}))
    with pytest.raises(BadInput, match=r"written by Minari 9\.0\.0"):
        formats.read(Path("maze/ours-v0"))


def test_a_version_1_dataset_opens_whole_and_mapped():
    dataset = formats.read(FIXTURES / "dataset-v1")
    episodes = dataset.episodes
    assert (len(episodes), episodes.steps, dataset.record["policy"]) == (2, 100, "scripted")
    assert isinstance(episodes.obs.base, np.memmap)
    np.testing.assert_array_equal(episodes.obs[:, :3], episodes.achieved)
    np.testing.assert_allclose(episodes.achieved[[50, 101]], episodes.goal[[50, 101]], atol=0.01)


def test_a_newer_version_is_refused(tmp_path):
    manifest = shutil.copytree(FIXTURES / "dataset-v1", tmp_path / "d") / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 2}))
    with pytest.raises(BadInput, match="Upgrade"):
        formats.read(tmp_path / "d")


@pytest.mark.parametrize("container", ["npz", "hdf5"])
@pytest.mark.parametrize(("has_next", "lengths"), [(True, [2, 3, 2]), (False, [1, 2, 1])])
def test_d4rl_episodes_end_at_terminals_at_timeouts_and_with_the_file(tmp_path, container, has_next, lengths):
    rows = np.arange(7.0)[:, None]
    arrays = {"observations": rows, "actions": -rows, "terminals": np.eye(7)[1], "timeouts": np.eye(7)[4]}
    arrays |= {"next_observations": rows + 0.5} if has_next else {}
    with (tmp_path / "data").open("w+b") as file:
        if container == "npz":
            np.savez(file, **arrays)
        else:
            with h5py.File(file, "w") as written:
                written.update(arrays)
    episodes = formats.read(tmp_path / "data").episodes
    assert (episodes.lengths.tolist(), episodes.terminated.tolist()) == (lengths, [has_next, False, False])
    assert episodes.obs[episodes.span(1)].ravel().tolist() == [2, 3, 4, 4.5][: lengths[1] + 1]
    assert episodes.action[episodes.step_rows()].ravel().tolist()[-lengths[2] :] == [-5, -6][: lengths[2]]


@pytest.mark.parametrize("form", ["dicts", "ragged dicts", "arrays"])
def test_baselines_demonstrations(tmp_path, form):
    episodes = dataset_of([3, 4 if form == "ragged dicts" else 3]).episodes
    each = {name: [getattr(episodes, name)[episodes.span(n)] for n in range(2)] for name in COLUMNS}
    dicts = [
        [dict(zip(OBSERVATION_KEYS.values(), parts, strict=True)) for parts in zip(*episode, strict=True)]
        for episode in zip(each["obs"], each["achieved"], each["goal"], strict=True)
    ]
    seen = (
        {"obs": each["obs"], "ag": each["achieved"], "g": each["goal"]}
        if form == "arrays"
        else {"obs": np.array(dicts, object)}
    )
    actions = np.array([rows[:-1] for rows in each["action"]], object if form == "ragged dicts" else float)
    np.savez_compressed(tmp_path / "demo.npz", acs=actions, info=np.array([os.system]), **seen)
    assert_same(formats.read(tmp_path / "demo.npz").episodes, episodes)
    np.savez(tmp_path / "trap.npz", acs=actions, obs=np.array([os.system]))
    with pytest.raises(BadInput, match="asks to run"):
        formats.read(tmp_path / "trap.npz")


def test_other_kinds_of_file_are_named_and_not_called_damaged(tmp_path):
    with h5py.File(tmp_path / "robomimic", "w") as file:
        file["data/demo_0/actions"] = np.zeros(3)
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        archive.writestr("policy.pth", "")
    (tmp_path / "manifest.json").write_text('{"format": "mpi-gcrl-dataset", "format_version": 1}')
    for name, message in (("robomimic", "no observations"), ("model.zip", "saved model"), ("", "lacks the key")):
        with pytest.raises(BadInput, match=message):
            formats.read(tmp_path / name)
    with pytest.raises(BadInput, match="Stable-Baselines3"):
        load_policy(tmp_path / "model.zip")
