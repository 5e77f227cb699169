"""A run's learning curve."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mpi_utils.atomic import replacing


def plot_curve(history: Sequence[dict[str, Any]], title: str, path: Path, score: str = "success_rate") -> None:
    from matplotlib.figure import Figure  # slow to import, and only rank 0 needs it

    work = "env_steps" if history[-1]["env_steps"] else "updates"
    figure = Figure(figsize=(8, 3.2), dpi=110, layout="constrained")
    figure.suptitle(title, parse_math=False)
    left, right = figure.subplots(1, 2, sharey=True)
    for axes, key in ((left, work), (right, "wall_seconds")):
        axes.plot([row[key] for row in history], [row[f"Test/{score}"] for row in history], "o-", ms=3, label="policy")
        if (idle := history[0].get(f"DoNothing/{score}")) is not None:
            axes.axhline(idle, color="grey", linestyle="--", label="doing nothing")
        if score == "success_rate":
            axes.set_ylim(-0.03, 1.03)
        axes.set(xlabel=key.replace("_", " "), xlim=(0, None))
        axes.locator_params(axis="x", nbins=5)
        axes.grid(alpha=0.3)
    left.set_ylabel(score.replace("_", " "))
    left.legend()
    with replacing(path) as file:
        figure.savefig(file, format="png")
