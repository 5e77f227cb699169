"""Keeps account of what a task's step() pays beyond its compute_reward, which replay pays under any goal."""

import math

import numpy as np

from her_modules.episodes import EXTRA_REWARD, GOAL_REWARD, SUCCEEDED, Episodes
from mpi_utils.errors import BadInput, Failure

_FEWEST_STEPS, _MOST_CORRELATION = 20, 0.9


def count_unconfirmed(sums: dict[str, float], episodes: Episodes, best_reward: float) -> None:
    """Counts the steps that were paid a sparse reward's best, and those of them that the task called no success."""
    if episodes.outcome is not None:
        outcome = episodes.outcome[episodes.step_rows()]
        paid = outcome[outcome[:, GOAL_REWARD] == best_reward, SUCCEEDED]
        for name, count in (("best", len(paid)), ("unconfirmed", np.sum(paid == 0))):
            sums[name] = sums.get(name, 0.0) + float(count)


def account(sums: dict[str, float], episodes: Episodes) -> None:
    """Adds the episodes to the sums."""
    if episodes.outcome is None:
        return
    extra, goal = episodes.outcome[episodes.step_rows()][:, [EXTRA_REWARD, GOAL_REWARD]].astype(np.float64).T
    terms = {"steps": np.ones_like(goal), "penalties": extra < 0, "bonuses": extra > 0, "extra": extra, "goal": goal}
    for name, values in (terms | {"extra2": extra * extra, "goal2": goal * goal, "both": extra * goal}).items():
        sums[name] = sums.get(name, 0.0) + float(values.sum())


def require_goal_free(sums: dict[str, float]) -> None:
    """Refuses an extra reward that does depend on the goal."""
    if not sums.get("steps"):
        return
    if not math.isfinite(sums["both"]):
        raise Failure(
            "a training episode has NaN or infinity in a reward. Nothing from after the last checkpoint was saved."
        )
    mean = {name: total / sums["steps"] for name, total in sums.items()}
    variances = (mean["extra2"] - mean["extra"] ** 2) * (mean["goal2"] - mean["goal"] ** 2)
    covariance = mean["both"] - mean["extra"] * mean["goal"]
    if (
        sums["penalties"] + sums["bonuses"] >= _FEWEST_STEPS
        and covariance**2 > _MOST_CORRELATION**2 * variances > 1e-18
    ):
        raise BadInput(
            "the task's step() pays something that compute_reward does not, and it follows the goal, as a bonus for "
            "success does. Relabelled rewards would be wrong. Move it into compute_reward."
        )


def remarks(sums: dict[str, float]) -> dict[str, str]:
    """What the user should know of the sums, by kind."""
    found = {}
    if count := sums.get("penalties", 0) + sums.get("bonuses", 0):
        found["extra"] = (
            f"note: on {count:,.0f} of {sums['steps']:,.0f} steps, step() paid {sums['extra'] / count:.3g} more "
            "than compute_reward on average. The task's training reward includes that, under any goal"
        )
    if sums.get("unconfirmed", 0) > max(_FEWEST_STEPS, sums.get("best", 0) / 2):
        found["unconfirmed"] = (
            f"warning: {sums['unconfirmed']:,.0f} of the {sums['best']:,.0f} steps that earned the best reward were no "
            "success by the task's info. Training follows the reward and scores follow the info, so make them agree"
        )
    return found
