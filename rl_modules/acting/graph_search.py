"""Test-time graph search (TTGS; arXiv 2510.07257): leads a policy to a far goal through states of its data.

A learned distance is right only nearby. So the states are joined by their distances, long ones at a steep price, and
the policy is shown one state after another of the cheapest way.
"""

import copy
import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from her_modules.episodes import OBSERVATION_KEYS
from rl_modules.acting.policy_parts import PolicyPart
from rl_modules.networks.graph_actor import GraphActor, trace
from rl_modules.networks.preprocessor import Preprocessor
from rl_modules.perception.encoder import Encoder
from rl_modules.settings import setting

Observation = dict[str, np.ndarray]

_PRICE_BASE, _LARGEST_EXPONENT = 1000.0, 50.0
_ROWS_AT_ONCE = 4096
_LOOK_AHEAD = 32  # nodes of a way that are measured at each step
_STEPS_BETWEEN_PLANS, _STEPS_AT_AN_AIM = 100, 5


@dataclass(frozen=True)
class GraphSearch:
    heading = "Graph search"
    graph_search: bool = setting(
        False, "lead the policy to a far goal through states of the data, on the shortest way by its learned distances"
    )
    graph_nodes: int = setting(
        1000, "for --graph-search, states to draw from the data; all pairs are measured", 2, 8000
    )
    graph_edge_steps: float = setting(
        12.0, "for --graph-search, a distance of more steps than this is trusted only where there is no other way", 1
    )
    graph_aim_steps: float = setting(24.0, "for --graph-search, how many steps ahead on its way the policy aims", 1)


class Waypoints(nn.Module, PolicyPart, kind="waypoints"):
    """What graph search adds to a policy: a `networks.distances.Distance`, and the states that are its nodes."""

    obs: Tensor
    achieved: Tensor

    def __init__(self, distance: nn.Module, obs: Tensor, achieved: Tensor, edge_steps: float, aim_steps: float) -> None:
        super().__init__()
        self.distance, self.edge_steps, self.aim_steps = distance, edge_steps, aim_steps
        self.register_buffer("obs", obs)
        self.register_buffer("achieved", achieved)
        self._graphs: dict[int, Graph] = {}  # the latest, by the checksum of its weights
        self._follower: Follower | None = None

    @cached_property
    def _traced(self) -> dict[str, Any]:
        if isinstance(self.distance, GraphActor):
            return self.distance.describe()
        return trace(self.distance, self.obs.shape[1] + 2 * self.achieved.shape[1])

    def describe(self) -> dict[str, Any]:
        return {"distance": self._traced, "nodes": len(self.obs), "steps": [self.edge_steps, self.aim_steps]}

    @classmethod
    def from_description(cls, described: Any, inputs: Preprocessor, encoder: Encoder | None) -> "Waypoints":
        obs, achieved = (torch.zeros(described["nodes"], inputs.sizes.of(name)) for name in ("obs", "achieved"))
        return cls(GraphActor(described["distance"]), obs, achieved, *described["steps"])

    def graph(self) -> "Graph":
        """That of the present weights."""
        checksum = zlib.crc32(b"".join(tensor.cpu().numpy().tobytes() for tensor in self.state_dict().values()))
        if checksum not in self._graphs:
            nodes = (self.obs.cpu().numpy(), self.achieved.cpu().numpy())
            self._graphs = {checksum: Graph(Steps(self.distance), *nodes, self.edge_steps)}
        return self._graphs[checksum]

    def cycling(self) -> "Follower":
        return Follower(self.graph(), self.aim_steps)

    def reset(self) -> None:
        self._follower = None

    def next_goal(self, observation: Observation) -> np.ndarray:
        """For the policy's own calls, in which each row goes on with the episode of that row since `reset`."""
        self._follower = self._follower or self.cycling()
        rows = {key: values.reshape(-1, values.shape[-1]) for key, values in observation.items()}
        return self._follower(rows, range(len(rows["observation"]))).reshape(observation["desired_goal"].shape)


class Steps:
    """A Distance with its present weights, on the CPU, for arrays that broadcast against each other."""

    def __init__(self, distance: nn.Module) -> None:
        self._distance = distance if isinstance(distance, GraphActor) else copy.deepcopy(distance).cpu()

    @torch.inference_mode()
    def __call__(self, obs: np.ndarray, achieved: np.ndarray, goal: np.ndarray) -> np.ndarray:
        shape = np.broadcast_shapes(obs.shape[:-1], goal.shape[:-1])
        parts = [np.broadcast_to(part, (*shape, part.shape[-1])) for part in (obs, achieved, goal)]
        rows = torch.from_numpy(np.concatenate(parts, -1, dtype=np.float32)).flatten(0, -2)
        return torch.cat([self._distance(some) for some in rows.split(_ROWS_AT_ONCE)]).numpy().reshape(shape)


class Graph:
    def __init__(self, steps: Steps, obs: np.ndarray, achieved: np.ndarray, edge_steps: float) -> None:
        from scipy.sparse import csr_array

        self.steps, self.obs, self.achieved = steps, obs, achieved
        to_each = np.array([steps(obs, achieved, goal) for goal in achieved], float)
        price = _PRICE_BASE ** np.minimum(to_each / edge_steps, _LARGEST_EXPONENT)
        self._backwards = csr_array(np.where(to_each <= edge_steps, np.maximum(to_each, 1), to_each * price))
        self._next_nodes: dict[int, np.ndarray] = {}  # by the last node

    def way(self, obs: np.ndarray, achieved: np.ndarray, goal: np.ndarray) -> np.ndarray:
        """The achieved goals [nodes, goal] of the cheapest way from near the state to near the goal."""
        from scipy.sparse.csgraph import dijkstra

        nodes = [int(self.steps(obs, achieved, self.achieved).argmin())]
        last = int(self.steps(self.obs, self.achieved, goal).argmin())
        if last not in self._next_nodes:
            self._next_nodes[last] = dijkstra(self._backwards, indices=last, return_predecessors=True)[1]
        while (following := self._next_nodes[last][nodes[-1]]) >= 0:
            nodes.append(following)
        return self.achieved[nodes]


@dataclass
class _Route:
    goal: np.ndarray
    left: np.ndarray  # [nodes, goal] from the one that was last the nearest
    steps: int = 0
    waited: int = 0  # steps since it last came to a further node
    is_lost: bool = False

    def serves(self, goal: np.ndarray) -> bool:
        return np.array_equal(goal, self.goal) and not (self.is_lost and self.steps >= _STEPS_BETWEEN_PLANS)


class Follower:
    """From a batch of observations, and a key for each one's episode, to the goals [rows, goal] to show the policy."""

    def __init__(self, graph: Graph, aim_steps: float) -> None:
        self._graph, self._aim_steps = graph, aim_steps
        self._routes: dict[Hashable, _Route] = {}

    def __call__(self, observation: Observation, episodes: Sequence[Hashable]) -> np.ndarray:
        obs, achieved, goal = (observation[key] for key in OBSERVATION_KEYS.values())
        self._routes = {key: self._route(key, obs[row], achieved[row], goal[row]) for row, key in enumerate(episodes)}
        routes = list(self._routes.values())
        ahead = [np.vstack([route.left[:_LOOK_AHEAD], route.goal]) for route in routes]
        counts = [len(each) for each in ahead]
        steps = self._graph.steps(obs.repeat(counts, 0), achieved.repeat(counts, 0), np.concatenate(ahead))
        return np.array(list(map(self._aim, routes, ahead, np.split(steps, np.cumsum(counts)[:-1]))))

    def _route(self, episode: Hashable, obs: np.ndarray, achieved: np.ndarray, goal: np.ndarray) -> _Route:
        route = self._routes.get(episode)
        return route if route and route.serves(goal) else _Route(goal.copy(), self._graph.way(obs, achieved, goal))

    def _aim(self, route: _Route, ahead: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The farthest of the points ahead that is within reach, or else the next. The last of them is the goal."""
        nearest = int(steps[:-1].argmin())
        route.left, route.steps, route.is_lost = route.left[nearest:], route.steps + 1, steps[nearest] > self._aim_steps
        route.waited = 0 if nearest else route.waited + 1
        farthest = max([nearest + 1, *np.flatnonzero(steps <= self._aim_steps)])
        # A policy that has come to rest stays there while it is shown the same point. Only at the goal should it.
        if route.waited > 2 * self._aim_steps and farthest < len(ahead) - 1:
            farthest = route.waited // _STEPS_AT_AN_AIM % (farthest + 2)
        aim: np.ndarray = ahead[farthest]
        return aim
