"""Prints a CSV line for each run below a folder, with its scores after every epoch: tabulate.py runs/online"""

import csv
import sys
from pathlib import Path

from launch.run_files import find_runs, read_metrics

folder, table = Path(sys.argv[1]), csv.writer(sys.stdout, lineterminator="\n")
table.writerow(["run", "process_seconds", "env_steps", "updates", "success_by_epoch", "discounted_return_by_epoch"])
for run in find_runs([folder]):
    rows, timing = read_metrics(run), run / "process_seconds"
    seconds = timing.read_text().strip() if timing.exists() else ""
    curves = [" ".join(f"{row[f'Test/{name}']:.2f}" for row in rows) for name in ("success_rate", "discounted_return")]
    table.writerow([run.relative_to(folder), seconds, rows[-1]["env_steps"], rows[-1]["updates"], *curves])
