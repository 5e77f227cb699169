import json
import os
import shutil
import socket

import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from wandb.proto.wandb_internal_pb2 import Record

from commands import FIXTURES, launch, metrics
from runs import train_here

_FILE_HEADER, _CHUNK_HEADER, _BLOCK = 7, 7, 32_768


def records(file):
    """A .wandb file is a LevelDB log of protocol buffers."""
    data, at, pending = file.read_bytes(), _FILE_HEADER, b""
    while at < len(data):
        if (left := _BLOCK - at % _BLOCK) < _CHUNK_HEADER:
            at += left
        size, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        pending += data[at + _CHUNK_HEADER : at + _CHUNK_HEADER + size]
        at += _CHUNK_HEADER + size
        if kind in (1, 4):  # a whole record, or its last chunk
            yield Record.FromString(pending)
            pending = b""


def logged(run, kind):
    files = sorted(run.glob("wandb/offline-run-*/*.wandb"))
    return [getattr(record, kind) for file in files for record in records(file) if record.HasField(kind)]


def as_dict(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


@pytest.fixture(autouse=True)
def nobody_is_logged_in(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("WANDB_API_KEY", raising=False)
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{never_listening.getsockname()[1]}")
        yield


def test_a_resumed_run_keeps_its_id_and_logs_each_row_once(tmp_path, alone):
    run, flags = tmp_path / "run", ["--wandb", "offline", "--tensorboard", "true"]
    train_here(alone, run, *flags)
    (run / "videos").mkdir()
    frames = [Image.new("RGB", (8, 8), colour) for colour in ("red", "blue")]
    frames[0].save(run / "videos" / "final.png", save_all=True, append_images=frames[1:])
    (run / "pictures").mkdir()
    frames[0].save(run / "pictures" / "paths.png")
    train_here(alone, run, *flags, "--n-epochs", 3)

    assert {start.run_id for start in logged(run, "run")} == {json.loads((run / "config.json").read_text())["run_id"]}
    assert as_dict(logged(run, "run")[-1].config.update)["n_epochs"] == 3
    history = logged(run, "history")
    assert [row.step.num for row in history] == [1, 2, 3]
    assert as_dict(history[-1].item).items() >= metrics(run)[-1].items()
    (gif,) = run.glob("wandb/offline-run-*/files/media/videos/**/*.gif")
    assert Image.open(gif).n_frames == 2
    assert len(list(run.glob("wandb/offline-run-*/files/media/images/**/*.png"))) == 1

    events = EventAccumulator(str(run / "tensorboard")).Reload()
    assert [(event.step, event.value) for event in events.Scalars("epoch")] == [(10, 1), (20, 2), (30, 3)]


def test_a_logged_out_wandb_falls_back_to_offline(tmp_path, alone, capsys):
    train_here(alone, tmp_path / "run", "--wandb", "online")
    assert "cannot go online" in capsys.readouterr().out
    assert len(logged(tmp_path / "run", "history")) == 2


def test_a_broken_wandb_does_not_end_training(tmp_path, alone, capsys, monkeypatch):
    monkeypatch.setenv("WANDB_BASE_URL", "not an address")
    train_here(alone, tmp_path / "run", "--wandb", "offline")
    assert "wandb: stopped early" in capsys.readouterr().out
    assert len(metrics(tmp_path / "run")) == 2


def test_a_run_trained_without_wandb_is_uploaded_from_its_files(tmp_path):
    run = shutil.copytree(FIXTURES / "run-v1", tmp_path / "run")
    launch(
        "upload", run, "--wandb", "offline", variables={name: os.environ[name] for name in ("HOME", "WANDB_BASE_URL")}
    )
    assert [row.step.num for row in logged(run, "history")] == [1, 2]
