"""Scores a behaviour on fixed episodes, shared over ranks."""

import math
from functools import partial

import numpy as np
import torch

from her_modules.episodes import Episodes
from mpi_utils.group import Group
from rl_modules.acting.episode_groups import groups_of
from rl_modules.acting.rollout import Behaviour, OnSteps, Rollouts, play
from rl_modules.envs.task import Task
from rl_modules.perception.chamfer import Chamfer

# The published returns use this discount. It is not the learner's, so that presets and methods stay comparable.
SCORING_DISCOUNT = 0.98
_NOT_SCORES = ("task", "start", "goal", "terminated")
_NEAR_A_BOUND = 0.01  # of the range of an action
_BLOCK = 20  # episodes between two looks at an aim, at any rank count
_DEVIATIONS = 3


def evaluation_episodes(
    task: Task,
    behaviour: Behaviour,
    indices: range,
    seed: int = 0,
    on_steps: OnSteps | None = None,
    keeps_observations: bool = True,
) -> Rollouts:
    """They have streams of their own, so every run meets the same ones and training never does."""
    return play(
        task,
        behaviour,
        seed,
        "evaluation",
        indices,
        stock=True,
        on_steps=on_steps,
        keeps_observations=keeps_observations,
    )


def evaluate(
    task: Task,
    behaviour: Behaviour,
    group: Group,
    episodes: int,
    seed: int = 0,
    aim: float | None = None,
    on_steps: OnSteps | None = None,
) -> dict[str, float]:
    """The mean scores. With an `aim`, it stops once it plainly misses that success rate, and gives `Test/episodes`."""
    return means_of(scores_by_episode(task, behaviour, group, episodes, seed, aim, on_steps), episodes)


def scores_by_episode(
    task: Task,
    behaviour: Behaviour,
    group: Group,
    episodes: int,
    seed: int = 0,
    aim: float | None = None,
    on_steps: OnSteps | None = None,
) -> dict[str, np.ndarray]:
    """Each score [episodes], and what is not a score: `start` and `goal` [episodes, goal], and `terminated`."""

    def batch_scores(own: range) -> dict[str, np.ndarray]:
        played = evaluation_episodes(task, behaviour, own, seed, on_steps, keeps_observations=False)
        which = {"task": 1 + np.array(own, int) % task.fixed_tasks} if task.fixed_tasks > 1 else {}
        return scores_of(played, task) | which

    def own_scores(indices: range) -> dict[str, np.ndarray]:
        return _joined([batch_scores(own) for own in groups_of(task, group.share(indices))])

    # More ranks play more blocks at once, and those after the one that ends the evaluation are dropped.
    at_once, parts = episodes if aim is None else _BLOCK * -(-group.size // _BLOCK), []
    for first in range(0, episodes, at_once):
        parts += group.together(partial(own_scores, range(episodes)[first : first + at_once]))
        scores = _joined(parts)
        succeeded = scores.get("success_rate", scores.get("env_success", np.ones(0, bool)))
        for count in range(first + _BLOCK, first + at_once + 1, _BLOCK):
            if aim and count < episodes and plainly_misses(aim, int(np.sum(~succeeded[:count])), count, episodes):
                return {name: values[:count] for name, values in scores.items()}
    return scores


def plainly_misses(aim: float, failures: int, played: int, planned: int) -> bool:
    """Whether the success rate `aim` is out of reach, or an evaluation that reaches it would hardly begin like this."""
    # The failures among the first episodes of one that just reaches it are hypergeometric.
    mean, variance = played * (1 - aim), played * aim * (1 - aim) * (planned - played) / planned
    return (planned - failures) / planned < aim or failures - 0.5 > mean + _DEVIATIONS * math.sqrt(variance)


def scores_of(played: Rollouts, task: Task) -> dict[str, np.ndarray]:
    """As `scores_by_episode`, for episodes that were played. One in which a person took over is no success."""
    episodes, scores = played.episodes, episode_scores(played, task) | {"episode_length": played.env_steps}
    if episodes.demonstrated is not None:
        scores["intervened"] = np.array([episodes.demonstrated[episodes.span(at)].any() for at in range(len(episodes))])
        scores |= {name: scores[name] & ~scores["intervened"] for name in scores if name.endswith("success_rate")}
    places = {"start": episodes.achieved[episodes.starts], "goal": episodes.goal[episodes.starts]}
    return scores | places | {"terminated": episodes.terminated}


def _joined(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def means_of(scores: dict[str, np.ndarray], planned: int | None = None) -> dict[str, float]:
    """Where episodes take turns at a benchmark's fixed tasks, also the success rate on each.

    If fewer episodes were played than `planned`, it gives their number as `Test/episodes`.
    """
    means = {f"Test/{name}": float(values.mean()) for name, values in scores.items() if name not in _NOT_SCORES}
    for task in np.unique(scores.get("task", ())):
        means[f"Test/task{task}_success"] = float(scores["success_rate"][scores["task"] == task].mean())
    count = len(scores["env_return"])
    return means | ({"Test/episodes": count} if count < (planned or 0) else {})


def episode_scores(played: Rollouts, task: Task | None = None) -> dict[str, np.ndarray]:
    """Returns count the steps spent at the goal: the sparse reward plus one, on Fetch and Hand."""
    episodes, success = played.episodes, played.success
    if task and not task.spec.goal:
        reported = {"env_success": played.final_success} if task.contract.success_key else {}
        return {"env_return": played.env_return} | reported | _saturation(episodes, task)
    last = episodes.starts + episodes.lengths
    achieved, goal = episodes.achieved[last], episodes.goal[last - 1]
    return {
        "success_rate": played.final_success,
        "any_step_success_rate": success.any(1),
        "discounted_return": (success * SCORING_DISCOUNT ** np.arange(success.shape[1])).sum(1),
        "undiscounted_return": success.sum(1),
        "env_return": played.env_return,
        "final_distance": np.linalg.norm(achieved - goal, axis=1).astype(np.float64),
    } | (
        _saturation(episodes, task) | task.goal_scores(achieved, goal) | _chamfer_scores(episodes, task) if task else {}
    )


def _saturation(episodes: Episodes, task: Task) -> dict[str, np.ndarray]:
    """The share of each episode's action values that lie at a bound."""
    if task.spec.actions.is_discrete:
        return {}
    low, high = task.spec.actions.low, task.spec.actions.high
    at_a_bound = np.minimum(episodes.action - low, high - episodes.action) <= _NEAR_A_BOUND * (high - low)
    spans = zip(episodes.starts, episodes.lengths, strict=True)
    return {"saturated_actions": np.array([at_a_bound[start : start + length].mean() for start, length in spans])}


def _chamfer_scores(episodes: Episodes, task: Task) -> dict[str, np.ndarray]:
    """From particles, the sum of each episode's density-aware Chamfer rewards, whatever reward it was trained on."""
    if not (task.encoder and task.encoder.matcher):
        return {}
    reward, width = Chamfer(task.encoder.layout, task.encoder.matcher), task.spec.sizes.obs
    returns = np.zeros(len(episodes))
    for index in range(len(episodes)):
        rows = episodes.span(index)
        parts = (episodes.achieved[rows][1:], episodes.goal[rows][:-1])
        with torch.no_grad():
            returns[index] = reward.between(
                *(reward.entities.goal_rows(torch.tensor(part), width) for part in parts)
            ).sum()
    return {"chamfer_return": returns}


def beside_doing_nothing(scores: dict[str, float], do_nothing: dict[str, float]) -> dict[str, float]:
    """Some episodes start solved, so a score means little without this baseline."""
    return scores | {name.replace("Test/", "DoNothing/"): value for name, value in do_nothing.items()}
