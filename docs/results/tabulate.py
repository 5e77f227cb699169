"""Prints a CSV line for each run below a folder, with its scores after every epoch: tabulate.py FOLDER [METRIC...]"""

import csv
import sys
from pathlib import Path

from rl_modules.run.files import find_runs, read_metrics

folder, table = Path(sys.argv[1]), csv.writer(sys.stdout, lineterminator="\n")
curves = {"success": "Test/success_rate", "discounted_return": "Test/discounted_return"}
curves |= {key.removeprefix("Test/").removeprefix("Curriculum/"): key for key in sys.argv[2:]}
runs = {run: read_metrics(run) for run in find_runs([folder])}
curves = {name: key for name, key in curves.items() if any(key in row for rows in runs.values() for row in rows)}
table.writerow(["run", "process_seconds", "env_steps", "updates", *(f"{name}_by_epoch" for name in curves)])
for run, rows in runs.items():
    timing = run / "process_seconds"
    seconds = timing.read_text().strip() if timing.exists() else ""
    scores = [" ".join(f"{row[key]:.2f}" for row in rows if key in row) for key in curves.values()]
    table.writerow([run.relative_to(folder), seconds, rows[-1]["env_steps"], rows[-1]["updates"], *scores])
