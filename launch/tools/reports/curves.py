"""Scores against work and against wall time, with intervals over seeds."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from launch.tools.reports.groups import Run, RunGroup
from launch.tools.reports.statistics import estimate
from mpi_utils.atomic import replacing

_POINTS = 100


def aligned(runs: list[Run], against: str, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """A common grid, and each run's scores on it. A run that finished early keeps its last score."""
    xs, ys = ([[row[key] for row in run.rows] for run in runs] for key in (against, metric))
    unfinished_ends = [x[-1] for x, run in zip(xs, runs, strict=True) if not run.finished]
    end = min(unfinished_ends) if unfinished_ends else max(x[-1] for x in xs)
    grid = np.linspace(min(end, max(x[0] for x in xs)), end, _POINTS)
    return grid, np.array([np.interp(grid, x, y) for x, y in zip(xs, ys, strict=True)])


def plot_curves(groups: list[RunGroup], metric: str, path: Path) -> None:
    tasks = list(dict.fromkeys(group.task for group in groups))
    figure = Figure(figsize=(9, 3 * len(tasks)), dpi=100, layout="constrained")
    for task, pair in zip(tasks, figure.subplots(len(tasks), 2, sharey="row", squeeze=False), strict=True):
        own = [group for group in groups if group.task == task]
        # Offline runs take no steps, so any among them makes updates the common measure.
        work = "env_steps" if all(run.rows[-1]["env_steps"] for group in own for run in group.runs) else "updates"
        for axes, against in zip(pair, (work, "wall_seconds"), strict=True):
            for group in own:
                grid, scores = aligned(group.runs, against, metric)
                centre, low, high = estimate(scores)
                (line,) = axes.plot(grid, centre, "o-", ms=3, markevery=[-1], label=f"{group.label} ({len(scores)})")
                axes.fill_between(grid, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
            if (idle := own[0].runs[0].rows[0].get(metric.replace("Test/", "DoNothing/"))) and "Test/" in metric:
                axes.axhline(idle, color="grey", linestyle="--", label="doing nothing")
            axes.set(xlabel=against.replace("_", " "), xlim=(0, None))
            axes.set_title(task, parse_math=False)
            axes.locator_params(axis="x", nbins=5)
            axes.grid(alpha=0.3)
        pair[0].set_ylabel(metric, parse_math=False)
        for text in pair[1].legend(fontsize="small").get_texts():
            text.set_parse_math(False)
    with replacing(path) as file:
        figure.savefig(file, format="png")
