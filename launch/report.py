"""Compare runs: curves, and a table of interquartile means with bootstrap intervals over seeds."""

import math
import sys
from collections import Counter
from pathlib import Path

from launch.cli import entry
from launch.cli.flags import Parser
from launch.tools.findings import show_findings
from mpi_utils.atomic import replacing, writing
from mpi_utils.errors import BadInput, unknown_name
from mpi_utils.paths import user_path
from rl_modules.records.csv_text import as_csv
from rl_modules.records.files import find_runs
from rl_modules.settings.parsing import number

MOST_TASKS = 100  # each takes a row of the picture


def main(arguments: list[str]) -> None:
    parser = Parser("report", __doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN_DIR", help="run directories, or folders of them")
    parser.add_argument(
        "--out", type=Path, default=Path("report"), help="gets curves.{pdf,png,csv} and table.{md,csv,tex}"
    )
    parser.add_argument(
        "--metric",
        action="append",
        help="a key of metrics.jsonl to show, and may be repeated; by default success, "
        "the return of a task without a goal, or the separation of skills",
    )
    parser.add_argument(
        "--panels",
        nargs="+",
        choices=("steps", "updates", "time"),
        default=["steps", "time"],
        help="what to draw each metric against (default steps time)",
    )
    parser.add_argument(
        "--rename",
        nargs="+",
        action="extend",
        default=[],
        metavar="OLD=NEW",
        help="your own name for a task, a method or an axis, such as ddpg=Ours",
    )
    parser.add_argument("--columns", type=number(int, 1, 12), help="panels in a row; by default one task's, or 3")
    parser.add_argument("--width", type=number(float, 1.5, 50), help="of the figure, in inches (default 6.75)")
    flags = parser.parse(arguments)

    from launch.tools.reports import curves, table
    from launch.tools.reports.groups import grouped
    from launch.tools.reports.names import Names
    from launch.tools.reports.runs import COUNTS, read_run

    found = [read_run(path) for path in find_runs(flags.runs)]
    runs = [run for run in found if run.rows]
    if not runs:
        raise BadInput("none of these runs has been evaluated yet.")
    if len({run.scores for run in runs}) > 1:
        raise BadInput("runs with goals, with skills and with neither have no score in common. Report them apart.")
    metrics = list(dict.fromkeys(flags.metric or runs[0].scores[:1]))
    for metric in metrics:
        if metric not in (logged := set.intersection(*(set(run.rows[-1]) for run in runs))):
            raise unknown_name("metric", metric, logged)
    groups = grouped(runs)
    if len({group.task for group in groups}) > MOST_TASKS:
        raise BadInput(f"a report holds at most {MOST_TASKS} tasks.")
    notes = [f"{run.path} has no evaluation yet, and is left out" for run in found if not run.rows]
    notes += [f"{run.path} is unfinished, so its latest scores stand in" for run in runs if not run.finished]
    notes += [
        f"{run.path} has a {metric} that is not a number, which leaves a gap in its group's figures"
        for run in runs
        for metric in metrics
        if any(math.isnan(row.get(metric, 0)) for row in run.rows)
    ]
    for group in groups:
        if len(group.runs) > 1 and group.task.endswith("<lambda>") and "task_identity" not in group.runs[0].facts:
            notes.append(
                f"the runs of {group.task}, {group.label} are too old to record whether they had the same task"
            )
        seed, count = Counter(str(run.settings["seed"]) for run in group.runs).most_common(1)[0]
        if count > 1:
            notes.append(f"{group.task}, {group.label} has seed {seed} {count} times, so its interval is too narrow")

    rows, out = [table.summarise(group) for group in groups], user_path(flags.out)
    names = Names.checked(flags.rename, groups, [*metrics, *COUNTS])
    panels = curves.panels_of(groups, metrics, list(dict.fromkeys(flags.panels)))
    per_task = len(panels) // len({group.task for group in groups})
    texts = {
        "table.md": table.as_markdown(rows),
        "table.csv": as_csv(rows),
        "table.tex": table.for_print(groups, metrics, names),
        "curves.csv": as_csv(curves.curve_rows(panels, names)),
    }
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        for name, text in texts.items():
            with replacing(out / name) as file:
                file.write(text.encode())
        columns = flags.columns or (per_task if 1 < per_task <= 3 else 3 if per_task == 1 else 2)
        curves.draw_curves(
            panels, names, columns, flags.width or curves.WIDTH, [out / "curves.pdf", out / "curves.png"]
        )
    for note in notes:
        print(f"warning: {note}", file=sys.stderr)
    show_findings(run.path for run in runs)
    print(f"{table.as_markdown(rows)}\nwritten to {out}")


if __name__ == "__main__":
    entry.run_alone(main)
