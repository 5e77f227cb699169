"""Compare runs: curves, and a table of interquartile means with bootstrap intervals over seeds."""

import sys
from collections import Counter
from pathlib import Path

from launch.cli import entry
from launch.cli.flags import Parser
from mpi_utils.atomic import replacing, writing
from mpi_utils.errors import BadInput, unknown_name
from rl_modules.run.files import find_runs

MOST_TASKS = 100  # each takes a row of the picture


def main(arguments: list[str]) -> None:
    parser = Parser("report", __doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN_DIR", help="run directories, or folders of them")
    parser.add_argument("--out", type=Path, default=Path("report"), help="gets table.md, table.csv and curves.png")
    parser.add_argument("--metric", help="what the curves show; by default success, or the separation of skills")
    flags = parser.parse(arguments)

    from launch.tools.reports import curves, table
    from launch.tools.reports.groups import grouped, read_run

    found = [read_run(path) for path in find_runs(flags.runs)]
    runs = [run for run in found if run.rows]
    if not runs:
        raise BadInput("none of these runs has been evaluated yet.")
    if len({run.has_skills for run in runs}) > 1:
        raise BadInput("runs with skills and runs with goals have no score in common. Report them apart.")
    flags.metric = flags.metric or ("Test/skill_separation" if runs[0].has_skills else "Test/success_rate")
    if flags.metric not in (logged := set.intersection(*(set(row) for run in runs for row in run.rows))):
        raise unknown_name("metric", flags.metric, logged)
    groups = grouped(runs)
    if len({group.task for group in groups}) > MOST_TASKS:
        raise BadInput(f"a report holds at most {MOST_TASKS} tasks.")
    notes = [f"{run.path} has no evaluation yet, and is left out" for run in found if not run.rows]
    notes += [f"{run.path} is unfinished, so its latest scores stand in" for run in runs if not run.finished]
    for group in groups:
        seed, count = Counter(str(run.settings["seed"]) for run in group.runs).most_common(1)[0]
        if count > 1:
            notes.append(f"{group.task}, {group.label} has seed {seed} {count} times, so its interval is too narrow")

    rows, out = [table.summarise(group) for group in groups], flags.out.expanduser()
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        for name, text in (("table.md", table.as_markdown(rows)), ("table.csv", table.as_csv(rows))):
            with replacing(out / name) as file:
                file.write(text.encode())
        curves.plot_curves(groups, flags.metric, out / "curves.png")
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    print(f"{table.as_markdown(rows)}\nwritten to {out}")


if __name__ == "__main__":
    entry.run_alone(main)
