"""The list of experiments, and results.csv: the one current result of each experiment and seed."""

import csv
import io
import tomllib
from pathlib import Path
from typing import Any

from mpi_utils.atomic import write_output

HERE = Path(__file__).parent
# Any other figure goes in the last column, as NAME=VALUE.
COLUMNS = (
    "commit",
    "processor",
    "yardstick",
    "seconds",
    "env_steps",
    "updates",
    "success",
    "best_success",
    "return",
    "do_nothing",
)
# By experiment and seed. The seed is "" where there is none.
Results = dict[tuple[str, str], dict[str, str]]


def experiments() -> dict[str, dict[str, Any]]:
    """By name. An entry with `each` stands for one experiment for each of those words."""
    listed = {}
    for name, entry in tomllib.loads((HERE / "experiments.toml").read_text(encoding="utf-8")).items():
        for word in entry.get("each", ()):
            listed[f"{name}/{word}"] = entry | {"command": entry["command"].replace("$EACH", word)}
        listed |= {} if "each" in entry else {name: entry}
    return listed


def seeds_of(experiment: dict[str, Any]) -> list[str]:
    return [str(seed) for seed in experiment.get("seeds", [""])]


def read() -> Results:
    results = {}
    for line in csv.DictReader((HERE / "results.csv").read_text(encoding="utf-8").splitlines()):
        more = dict(item.split("=") for item in line["more"].split())
        results[line["experiment"], line["seed"]] = {name: line[name] for name in COLUMNS if line[name]} | more
    return results


def write(results: Results) -> None:
    table = csv.writer(text := io.StringIO(), lineterminator="\n")
    table.writerow(["experiment", "seed", *COLUMNS, "more"])
    for key, figures in sorted(results.items()):
        more = " ".join(f"{name}={value}" for name, value in figures.items() if name not in COLUMNS)
        table.writerow([*key, *(figures.get(name, "") for name in COLUMNS), more])
    write_output(HERE / "results.csv", text.getvalue().encode())
