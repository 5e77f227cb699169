"""One row for each group of runs, as Markdown, CSV and LaTeX."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from launch.tools.reports.groups import RunGroup
from launch.tools.reports.latex import as_latex
from launch.tools.reports.names import Names
from launch.tools.reports.runs import RETURN_SCORES, SCORES, SKILL_SCORES, Run
from launch.tools.reports.statistics import estimate

# Each figure of a run, and the decimals that it is shown with, unless it is too small for those.
_FIGURES: dict[str, tuple[Callable[[Run], float], int]] = {
    "final_success": (lambda run: run.rows[-1]["Test/success_rate"], 2),
    "best_success": (lambda run: np.fmax.reduce([row["Test/success_rate"] for row in run.rows]), 2),
    "do_nothing_success": (lambda run: run.rows[-1].get("DoNothing/success_rate", math.nan), 2),
    "final_return": (lambda run: run.rows[-1]["Test/discounted_return"], 1),
    "env_steps": (lambda run: run.rows[-1]["env_steps"], 0),
    "wall_seconds": (lambda run: run.rows[-1]["wall_seconds"], 0),
}
_SKILL_FIGURES: dict[str, tuple[Callable[[Run], float], int]] = {
    "skill_separation": (lambda run: run.rows[-1]["Test/skill_separation"], 2),
    "hausdorff_distance": (lambda run: run.rows[-1]["Test/hausdorff_distance"], 2),
    "normalised_variance": (lambda run: run.rows[-1]["Test/normalised_variance"], 3),
    **{name: _FIGURES[name] for name in ("env_steps", "wall_seconds")},
}
_RETURN_FIGURES: dict[str, tuple[Callable[[Run], float], int]] = {
    "final_env_return": (lambda run: run.rows[-1]["Test/env_return"], 1),
    "best_env_return": (lambda run: np.fmax.reduce([row["Test/env_return"] for row in run.rows]), 1),
    **{name: _FIGURES[name] for name in ("env_steps", "wall_seconds")},
}
_BY_SCORES = {SCORES: _FIGURES, SKILL_SCORES: _SKILL_FIGURES, RETURN_SCORES: _RETURN_FIGURES}
_ALL = _FIGURES | _SKILL_FIGURES | _RETURN_FIGURES
_NAMES = ("task", "method", "runs", "unfinished")


def summarise(group: RunGroup) -> dict[str, Any]:
    unfinished = sum(not run.finished for run in group.runs)
    row: dict[str, Any] = dict(zip(_NAMES, (group.task, group.label, len(group.runs), unfinished), strict=True))
    for name, (figure, _) in _BY_SCORES[group.runs[0].scores].items():
        values = estimate(np.array([figure(run) for run in group.runs], float))
        for suffix, value in zip(("", "_low", "_high"), values, strict=True):
            row[name + suffix] = None if math.isnan(value) else float(_spelt(float(value), 4, 4).replace(",", ""))
    return row


def as_markdown(rows: list[dict[str, Any]]) -> str:
    figures = [name for name in rows[0] if name in _ALL]
    header = [name.replace("_", " ") for name in (*_NAMES, *figures)]
    cells = [[*(_no_markup(row[name]) for name in _NAMES), *(_interval(row, name) for name in figures)] for row in rows]
    lines = [f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *cells)]
    legend = "Interquartile means over runs, with 95% bootstrap intervals."
    legend += " Returns are discounted." if "final_return" in figures else ""
    return "\n".join([*lines, "", legend, ""])


def _interval(row: dict[str, Any], name: str) -> str:
    values = [row[name + suffix] for suffix in ("", "_low", "_high")]
    if values[0] is None:
        return "" if name == "do_nothing_success" else "NaN"  # a run may leave that score out
    return _with_interval([each for each in values if each is not None], _ALL[name][1])


def _no_markup(value: Any) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(str(value).split()))


def for_print(groups: list[RunGroup], metrics: Sequence[str], names: Names) -> str:
    """table.tex: the final value of each chosen metric, and the work that the runs took."""
    work = "env_steps" if any(run.rows[-1]["env_steps"] for group in groups for run in group.runs) else "updates"
    keys, lines = [*metrics, work], []
    for group in groups:
        finals = [estimate(np.array([run.rows[-1][key] for run in group.runs], float)) for key in keys]
        figures = [
            _with_interval([float(part) for part in each], 0 if key == work else 2)
            for key, each in zip(keys, finals, strict=True)
        ]
        unfinished = sum(not run.finished for run in group.runs)
        runs = f"{len(group.runs)} ({unfinished} unfinished)" if unfinished else str(len(group.runs))
        lines.append([names.task(group), names.method(group), runs, *figures])
    return as_latex(["Task", "Method", "Runs", *map(names.axis, keys)], lines, names=2)


def _with_interval(values: list[float], decimals: int) -> str:
    if math.isnan(values[0]):
        return "NaN"
    centre, *ends = (_spelt(value, decimals, 2) for value in values if not math.isnan(value))
    return f"{centre} ({ends[0]} to {ends[1]})" if len(set(ends)) == 2 else centre


def _spelt(value: float, decimals: int, digits: int) -> str:
    """With these decimals, or where they would leave fewer, with this many significant digits."""
    is_small = decimals and 0 < abs(value) < 10.0 ** (digits - 1 - decimals)
    return f"{value:.{digits}g}" if is_small else f"{value:,.{decimals}f}"
