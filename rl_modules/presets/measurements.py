"""What a few random episodes show of a task, for presets to adapt to."""

import json
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rl_modules.acting.behaviours import uniform
from rl_modules.acting.rollout import play
from rl_modules.envs import functions
from rl_modules.envs.inferred_arena import success_radius
from rl_modules.envs.rotations import rotations_of
from rl_modules.envs.spec import TaskSpec
from rl_modules.envs.task import Task
from rl_modules.presets.time_scale import steps_per_action

if TYPE_CHECKING:
    from rl_modules.perception.encoder import Encoder

_EPISODES, _STEPS = 12, 15
_AT_REST = 0.002  # radii in a step
_RADII_TO_THE_GOAL = 4  # stands in for a dense reward's radius, as is typical of sparse ones


@dataclass(frozen=True)
class Measurements:
    """Facts about a task, none of which depends on its name.

    Attributes:
        horizon: The actions in an episode.
        radius: How near its goal a success is, in the goal's own units.
        reward_gap: How much more a step earns at its goal than at an episode's start.
        steps_to_goal: How many steps the way to a goal would take, at the pace of random actions.
        rests: Whether random actions mostly leave the achieved goal where it is, as they do an object.
        rotations: The goal's columns that hold one, in the form of --goal-rotations.
    """

    horizon: int
    radius: float
    reward_gap: float
    steps_to_goal: float
    rests: bool
    rotations: tuple[str, ...]


class _Measured(NamedTuple):
    arguments: tuple[Any, ...]
    scope: object
    task: Task
    measurements: Measurements | None


# The latest task that was measured waits here for its run, since some simulators can be built only once.
_waiting: list[_Measured] = []


def measure(name: str, kwargs: dict[str, Any], most_copies: int | None = None) -> Measurements:
    earlier = _take(name, kwargs, most_copies)
    task = earlier.task if earlier else Task(name, kwargs, None, most_copies)
    measurements = (earlier and earlier.measurements) or _measurements(task)
    _waiting.append(_Measured(_arguments(name, kwargs, most_copies), functions.scope(), task, measurements))
    return measurements


def spec_of(name: str, kwargs: dict[str, Any], most_copies: int | None = None) -> TaskSpec:
    """The task's spec. The task then waits for its run, as one that was measured does."""
    earlier = _take(name, kwargs, most_copies)
    task = earlier.task if earlier else Task(name, kwargs, None, most_copies)
    _waiting.append(earlier or _Measured(_arguments(name, kwargs, most_copies), functions.scope(), task, None))
    return task.spec


def measure_repeat(name: str, kwargs: dict[str, Any], most_copies: int | None, part: float) -> int:
    """This part of the action repeat that suits the task, whose `kwargs` hold none."""
    task = measured_or_new_task(name, kwargs, None, most_copies)
    if task.spec.goal and not task.spec.actions.is_discrete:  # holding is for getting a hand to its goal
        task.hold_actions(math.ceil(part * steps_per_action(task)))
    _waiting.append(_Measured(_arguments(name, task.kwargs, most_copies), functions.scope(), task, None))
    return task.repeat


def measured_or_new_task(name: str, kwargs: dict[str, Any], encoder: "Encoder | None", most_copies: int | None) -> Task:
    measured = _take(name, kwargs, most_copies)
    return measured.task if measured and not encoder else Task(name, kwargs, encoder, most_copies)


def _arguments(name: str, kwargs: dict[str, Any], most_copies: int | None) -> tuple[Any, ...]:
    return name, functions.function_named(name), json.dumps(kwargs, sort_keys=True), most_copies


def _take(name: str, kwargs: dict[str, Any], most_copies: int | None) -> _Measured | None:
    if not _waiting:
        return None
    measured = _waiting.pop()
    if measured.arguments == _arguments(name, kwargs, most_copies) and measured.scope is functions.scope():
        return measured
    if measured.scope is None or measured.scope is functions.scope():  # any other has closed it
        measured.task.close()
    return None


def _measurements(task: Task) -> Measurements:
    if task.is_robot:
        starts, goals = (np.array([trial[part] for trial in task.tried_at_rest]) for part in range(2))
        info = np.array([task.contract.info.pack(trial.info) for trial in task.tried_at_rest])
        return Measurements(task.spec.horizon, *_radius_and_gap(task, starts, goals, info), math.inf, False, ())
    episodes = play(task, uniform(task.spec), 0, "training", range(_EPISODES), most_steps=_STEPS).episodes
    achieved, rows = np.nan_to_num(episodes.achieved), episodes.step_rows()  # training names any NaN
    starts, goals = achieved[episodes.starts], np.nan_to_num(episodes.goal[episodes.starts])
    distance = float(np.median(np.linalg.norm(starts - goals, axis=1)))
    pace = float(np.median(np.nan_to_num(episodes.displacement()) / episodes.lengths))
    radius, gap = _radius_and_gap(
        task, starts, goals, None if episodes.info is None else episodes.info[episodes.starts]
    )
    return Measurements(
        horizon=task.spec.horizon,
        radius=radius,
        reward_gap=gap,
        steps_to_goal=distance / pace if pace else math.inf,
        rests=bool(np.median(np.linalg.norm(achieved[rows + 1] - achieved[rows], axis=1)) < _AT_REST * radius),
        rotations=rotations_of(task, np.vstack([achieved[rows], goals]), goals),
    )


def _radius_and_gap(task: Task, starts: np.ndarray, goals: np.ndarray, info: np.ndarray | None) -> tuple[float, float]:
    if task.contract.two_valued:
        radius, gap = success_radius(task, starts, goals), float(np.ptp(task.contract.reward_bounds))
    else:
        radius = float(np.median(np.linalg.norm(starts - goals, axis=1))) / _RADII_TO_THE_GOAL
        gap = float(np.median(task.reward(goals, goals, info) - task.reward(starts, goals, info)))
    return float(f"{radius:.3g}") or 1.0, gap if math.isfinite(gap) and gap > 0 else 1.0
