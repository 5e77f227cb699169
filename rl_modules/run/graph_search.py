"""Gives a run's policy the graph search that its flags ask for."""

from collections.abc import Sequence

import numpy as np
import torch

from her_modules.indices import ReplaySource, pick, source_edges
from mpi_utils.errors import BadInput
from mpi_utils.streams import stream
from rl_modules.acting.graph_search import GraphSearch, Waypoints
from rl_modules.data.motion import top_speed
from rl_modules.learners.base import Learner
from rl_modules.networks.distances import Distance
from rl_modules.rewards.base import Reward
from rl_modules.rewards.task import Rewarding
from rl_modules.run.context import RunContext
from rl_modules.run.options import Experiment


def distance_of(context: RunContext, agent: Learner, reward: Reward) -> Distance | None:
    contract, (low, high) = context.task.contract, reward.bounds
    is_sparse = contract.two_valued and context.settings.or_default(Rewarding).reward_type in ("binary", "positive")
    # A payment that ends the episode is not the greatest return that the reward's bounds allow.
    counts_steps = is_sparse and low <= 0 <= high and not (high and contract.ends_on_success)
    return agent.planning_distance((low, high) if counts_steps else None)


def waypoints(context: RunContext, distance: Distance | None, data: Sequence[ReplaySource]) -> Waypoints:
    """Its nodes are drawn from the states of the data."""
    if distance is None:
        raise BadInput(
            f"--graph-search needs a value that counts the steps to a goal, and --method "
            f"{context.settings[Experiment].method} learns none from this reward. Try gcivl, gciql, hiql or qrl."
        )
    config, rng = context.settings[GraphSearch], stream(context.seed, "graph nodes")
    counts = np.bincount(pick(source_edges(data), rng.random(config.graph_nodes)), minlength=len(data))
    obs, achieved = [], []
    for episodes, count in zip((source.episodes() for source in data), counts, strict=True):
        states = episodes.rows()
        rows = np.sort(rng.choice(states, min(count, len(states)), replace=False))
        obs.append(episodes.obs[rows])
        achieved.append(episodes.achieved[rows])
    distance.top_speed = torch.from_numpy(top_speed([source.episodes() for source in data])).to(distance.top_speed)
    node_obs, node_goals = (torch.from_numpy(np.concatenate(each)) for each in (obs, achieved))
    return Waypoints(distance, node_obs, node_goals, config.graph_edge_steps, config.graph_aim_steps)
