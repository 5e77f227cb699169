"""What a user should know of a dataset before training on it."""

import numpy as np

from her_modules.episodes import Episodes
from offline_data.dataset import Dataset
from rl_modules.acting.evaluation import episode_scores
from rl_modules.acting.rollout import Rollouts
from rl_modules.envs.task import Task

_MOVED_DISTANCE = 0.02
_MOST_EPISODES_SCORED = 2000


def scores(dataset: Dataset, task: Task | None) -> dict[str, float]:
    """Those measured when it was made, or else by the task's reward on evenly spaced episodes."""
    if "scores" in dataset.record:
        return dict(dataset.record["scores"])
    if not dataset.episodes.sizes.goal:
        return {
            "env_return": float(dataset.episodes.reward[dataset.episodes.step_rows()].sum()) / len(dataset.episodes)
        }
    if task is None or not dataset.has_goals or not task.contract.two_valued:
        return {}
    episodes = dataset.episodes.select(slice(None, None, -(-len(dataset.episodes) // _MOST_EPISODES_SCORED)))
    success, returns = np.zeros((len(episodes), episodes.lengths.max()), bool), np.zeros(len(episodes))
    for index, length in enumerate(episodes.lengths):
        rows = episodes.span(index)
        rewards = task.reward(episodes.achieved[rows][1:], episodes.goal[rows][:-1])
        success[index, :length], returns[index] = rewards == task.contract.reward_bounds[1], rewards.sum()
    return {name: float(values.mean()) for name, values in episode_scores(Rollouts(episodes, success, returns)).items()}


def moved_share(episodes: Episodes) -> float:
    """Random data that never moves the object teaches nothing about it."""
    return float((episodes.displacement() > _MOVED_DISTANCE).mean())


def summary_line(dataset: Dataset, used: Episodes, task: Task) -> str:
    total = len(dataset.episodes)
    count = f"{total:,}" if len(used) == total else f"{len(used):,} of {total:,}"
    facts = [f"{count} episodes", f"{used.steps:,} steps"]
    facts += [
        f"{key.replace('_', ' ')} {dataset.record[key]}"
        for key in ("policy", "action_noise", "random_eps", "recorded_actions")
        if dataset.record.get(key)
    ]
    measured = scores(dataset, task)
    if not used.sizes.goal:
        return f"{dataset.path}: {', '.join(facts)}, return {measured['env_return']:.1f}"
    if measured:
        facts.append(f"success {measured['success_rate']:.2f}, return {measured['discounted_return']:.1f}")
    return f"{dataset.path}: {', '.join(facts)}, {moved_share(used):.0%} move the achieved goal"
