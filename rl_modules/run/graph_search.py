"""Gives a run's policy the graph search that its flags ask for."""

from collections.abc import Sequence

import numpy as np
import torch

from her_modules.indices import ReplaySource, pick, source_edges
from mpi_utils.errors import BadInput
from mpi_utils.streams import stream
from rl_modules.acting.graph_search import GraphSearch, Waypoints
from rl_modules.data.motion import near_a_jump, top_speed
from rl_modules.learners.base import Learner
from rl_modules.networks.distances import Distance
from rl_modules.rewards.base import Reward
from rl_modules.rewards.task import Rewarding
from rl_modules.run.context import RunContext
from rl_modules.run.options import Experiment

_SPARE_STATES, _MOST_FILLERS = 50_000, 0.1  # the second is a share of the nodes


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
            f"{context.settings[Experiment].method} learns none from this reward. Try hawr, gcivl, gciql, hiql or qrl."
        )
    config, speed = context.settings[GraphSearch], top_speed([source.episodes() for source in data])
    distance.top_speed = torch.from_numpy(speed).to(distance.top_speed)
    obs, achieved = _states(data, speed, config, config.graph_nodes, stream(context.seed, "graph nodes"))
    more_obs, more = _states(data, speed, config, _SPARE_STATES, stream(context.seed, "spare graph nodes"))
    fillers = gap_fillers(achieved / speed, more / speed, config.graph_edge_steps / 3)
    replaced = np.linspace(0, len(obs) - 1, len(fillers)).astype(int)
    obs[replaced], achieved[replaced] = more_obs[fillers], more[fillers]
    node_obs, node_goals = torch.from_numpy(obs), torch.from_numpy(achieved)
    return Waypoints(distance, node_obs, node_goals, config.graph_edge_steps, config.graph_aim_steps)


def _states(
    data: Sequence[ReplaySource], speed: np.ndarray, config: GraphSearch, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The observations and achieved goals of up to so many states, drawn at random.

    One that the data soon jumped from is replaced by another, since a way through it would probably end elsewhere.
    """
    counts = np.bincount(pick(source_edges(data), rng.random(count)), minlength=len(data))
    obs, achieved = [], []
    for episodes, own in zip((source.episodes() for source in data), counts, strict=True):
        states = episodes.rows()
        rows = np.sort(rng.choice(states, min(own, len(states)), replace=False))
        if not (jumps := near_a_jump(episodes, rows, speed, round(config.graph_edge_steps))).all():
            rows[jumps] = rng.choice(rows[~jumps], jumps.sum())
        obs.append(episodes.obs[rows])
        achieved.append(episodes.achieved[rows])
    return np.concatenate(obs), np.concatenate(achieved)


def gap_fillers(nodes: np.ndarray, spare: np.ndarray, widest: float) -> list[int]:
    """The spare points that lie further than `widest` from every node and from each other, in some column.

    A passage that the data seldom takes would otherwise get too few nodes to be a way. The farthest come first.
    """
    from scipy.spatial import KDTree

    chosen: list[int] = []
    gaps = KDTree(nodes).query(spare, p=np.inf)[0]
    while len(chosen) < _MOST_FILLERS * len(nodes) and gaps[farthest := int(gaps.argmax())] > widest:
        chosen.append(farthest)
        gaps = np.minimum(gaps, np.abs(spare - spare[farthest]).max(1))
    return chosen
