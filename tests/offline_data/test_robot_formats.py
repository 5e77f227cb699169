"""robomimic's and LeRobot's files, laid out as robomimic 0.3 and lerobot 0.4 write them."""

import json

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rl_modules
from commands import launch
from logged_tasks import LOGGED
from offline_data import formats
from runs import KEYWORDS

LENGTHS = [3 + number % 4 for number in range(12)]  # demo_10 sorts before demo_2 as text
_rng = np.random.default_rng(0)
# Of each episode: the hand and the target in one more row than there are actions.
STATES = [_rng.uniform(-1, 1, (length + 1, 5)).astype(np.float32) for length in LENGTHS]
ACTIONS = [_rng.uniform(-1, 1, (length, 2)).astype(np.float32) for length in LENGTHS]


def robomimic(path, groups=("obs", "next_obs")):
    with h5py.File(path, "w") as file:
        for number, (states, actions) in enumerate(zip(STATES, ACTIONS, strict=True)):
            demo = file.create_group(f"data/demo_{number}")
            demo["actions"], demo["rewards"], demo["dones"] = actions, actions[:, 0], np.ones(len(actions), int)
            for group, rows in zip(groups, (states[:-1], states[1:]), strict=False):
                demo[f"{group}/hand"], demo[f"{group}/target"] = rows[:, :3], rows[:, 3:]
                demo[f"{group}/camera"] = np.zeros((len(rows), 4, 4, 3), np.uint8)
    return path


def lerobot(folder, version="v3.0"):
    shapes = {"observation.state": 3, "observation.environment_state": 2, "action": 2, "next.reward": 1}
    features = {name: {"dtype": "float32", "shape": [width]} for name, width in shapes.items()}
    features["observation.images.top"] = {"dtype": "video", "shape": [4, 4, 3]}
    (folder / "meta").mkdir(parents=True)
    info = {"codebase_version": version, "total_frames": sum(LENGTHS), "features": features}
    (folder / "meta" / "info.json").write_text(json.dumps(info))

    def vectors(rows):
        return pa.array(rows.tolist(), pa.list_(pa.float32(), rows.shape[1] if version == "v3.0" else -1))

    tables = [
        pa.table(
            {"observation.state": vectors(states[:-1, :3]), "observation.environment_state": vectors(states[:-1, 3:])}
            | {"action": vectors(actions), "next.reward": actions[:, 0]}
            | {"episode_index": [number] * len(actions), "frame_index": range(len(actions))}
        )
        for number, (states, actions) in enumerate(zip(STATES, ACTIONS, strict=True))
    ]
    files = {f"chunk-{number // 10:03d}/episode_{number:06d}": table for number, table in enumerate(tables)}
    if version == "v3.0":
        files = {f"chunk-000/file-{part:03d}": pa.concat_tables(tables[7 * part : 7 * part + 7]) for part in range(2)}
    for name, table in files.items():
        (folder / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, folder / "data" / f"{name}.parquet")
    return folder


@pytest.mark.parametrize(
    ("write", "lost"),
    [(robomimic, 0), (lambda path: robomimic(path, ["obs"]), 1), (lerobot, 1), (lambda path: lerobot(path, "v2.1"), 1)],
)
def test_states_actions_and_rewards_are_read_in_order(tmp_path, write, lost):
    dataset = formats.read(write(tmp_path / "data"))
    episodes, kept = dataset.episodes, [length - lost for length in LENGTHS]
    assert episodes.lengths.tolist() == kept
    assert not episodes.terminated.any()
    np.testing.assert_array_equal(episodes.obs, np.vstack([each[: len(each) - lost] for each in STATES]))
    actions = np.vstack([each[: len(each) - lost] for each in ACTIONS])
    np.testing.assert_array_equal(episodes.action[episodes.step_rows()], actions)
    np.testing.assert_array_equal(episodes.reward[episodes.step_rows()], actions[:, 0])
    assert "images are not read" in dataset.notes[0]


@pytest.mark.parametrize("desired", [[], ["--data-desired", "target"]])
def test_convert_takes_the_named_columns(tmp_path, desired):
    named = ["--data-observation", "target", "hand:2", "--data-achieved", "hand:0:2", *desired]
    launch("dataset", "convert", robomimic(tmp_path / "a.hdf5"), tmp_path / "out", "--to", "native", *named)
    episodes, states = formats.read(tmp_path / "out").episodes, np.vstack(STATES)
    np.testing.assert_array_equal(episodes.obs, states[:, [3, 4, 2]])
    np.testing.assert_array_equal(episodes.achieved, states[:, :2])
    ends = np.vstack([np.tile(each[-1, :2], (len(each), 1)) for each in STATES])
    np.testing.assert_array_equal(episodes.goal, states[:, 3:] if desired else ends)


@pytest.mark.parametrize("flags", [{"method": "gcbc"}, {"n_batches": 1500}])
def test_a_file_that_does_not_fit_names_its_columns_and_trains_once_they_are_chosen(tmp_path, one_thread, flags):
    flags = KEYWORDS | flags | {"dataset" if "method" in flags else "demos": [str(lerobot(tmp_path / "data"))]}
    with pytest.raises(ValueError, match=r"observation.state \(3 columns\), .*_state \(2 columns\).*--data-obs"):
        rl_modules.train(LOGGED, run_dir=tmp_path / "run", **flags)
    with pytest.raises(ValueError, match=r"cannot read 'state' as the observation.*observation.state \(3 columns\)"):
        rl_modules.train(LOGGED, run_dir=tmp_path / "run", data_observation=["state"], **flags)
    flags |= {"data_observation": ["observation.state:0:2"], "n_epochs": 1, "n_cycles": 1}
    assert rl_modules.train(LOGGED, run_dir=tmp_path / "run", **flags).finished


def test_files_that_lack_a_part_say_which(tmp_path):
    with pytest.raises(ValueError, match="dataset_states_to_obs"):
        formats.read(robomimic(tmp_path / "raw.hdf5", groups=()))
    with pytest.raises(ValueError, match=r"version v1.6. Versions 2 and 3"):
        formats.read(lerobot(tmp_path / "old", "v1.6"))
    (lerobot(tmp_path / "part") / "data/chunk-000/file-001.parquet").unlink()
    with pytest.raises(ValueError, match=f"holds {sum(LENGTHS[:7])} of the {sum(LENGTHS)} frames"):
        formats.read(tmp_path / "part")
