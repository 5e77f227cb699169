import csv
import json

import numpy as np
import pytest
from PIL import Image

from launch import report
from launch.tools.reports.curves import aligned
from launch.tools.reports.groups import read_run
from mpi_utils.errors import BadInput


def write_run(path, successes, finished=True, **settings):
    path.mkdir(parents=True)
    (path / "config.json").write_text(json.dumps({"settings": {"env": "Push", "method": "ddpg", "seed": 0} | settings}))
    rows = [
        dict.fromkeys(("epoch", "env_steps", "updates", "wall_seconds"), epoch)
        | {"Test/success_rate": success, "Test/discounted_return": 20 * success, "DoNothing/success_rate": 0.06}
        for epoch, success in enumerate(successes, 1)
    ]
    (path / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    if finished:
        (path / "summary.json").write_text("{}")
    return path


def table(folder):
    report.main([str(folder), "--out", str(folder / "report")])
    return list(csv.DictReader((folder / "report" / "table.csv").read_text().splitlines()))


def test_seeds_are_pooled_by_the_interquartile_mean_and_other_settings_are_not(tmp_path):
    for seed, final in enumerate([0.0, 0.6, 0.8, 0.9]):
        write_run(tmp_path / f"a{seed}", [1.0, final], seed=seed, gamma=0.9, run_dir=f"a{seed}")
    write_run(tmp_path / "b", [0.5], finished=False, gamma=0.5)
    pooled, single = table(tmp_path)
    assert (pooled["method"], pooled["runs"], pooled["final_success"]) == ("ddpg gamma=0.9", "4", "0.7")
    assert pooled["best_success"] == "1.0"
    assert 0 <= float(pooled["final_success_low"]) < 0.7 < float(pooled["final_success_high"]) <= 0.9
    assert (single["unfinished"], single["final_success_low"]) == ("1", "")
    assert "| 0.70 (" in (tmp_path / "report" / "table.md").read_text()
    assert Image.open(tmp_path / "report" / "curves.png").format == "PNG"


def test_a_finished_run_keeps_its_score_and_an_unfinished_one_ends_the_curve(tmp_path):
    early, late = read_run(write_run(tmp_path / "a", [0, 0.9])), read_run(write_run(tmp_path / "b", [0, 0.2, 0.4, 1]))
    np.testing.assert_allclose(aligned([early, late], "env_steps", "Test/success_rate")[1][:, -1], [0.9, 1])
    running = read_run(write_run(tmp_path / "c", [0, 0, 0.1], finished=False))
    assert aligned([early, late, running], "env_steps", "Test/success_rate")[0][-1] == 3


def test_names_stay_text(tmp_path):
    write_run(tmp_path / "a", [0.5], env="=SUM(A1) | <b>$\\x$")
    assert table(tmp_path)[0]["task"].startswith("'=SUM")
    assert r"=SUM(A1) \| \<b\>" in (tmp_path / "report" / "table.md").read_text()


def test_a_log_from_another_system_or_still_being_written_reads_the_same(tmp_path):
    log = write_run(tmp_path / "a", [0.1, 0.5]) / "metrics.jsonl"
    clean, text = table(tmp_path), log.read_bytes()
    log.write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n") + b'{"epoch": 3, "Te')
    assert table(tmp_path) == clean
    log.write_bytes(b"oops\n" + text)
    with pytest.raises(BadInput, match="line 1"):
        table(tmp_path)
