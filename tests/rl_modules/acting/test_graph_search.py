"""Graph search in a U-shaped corridor, by a distance that ignores the wall between its arms."""

import numpy as np
import pytest
import torch

from rl_modules.acting.graph_search import Waypoints
from rl_modules.networks.distances import ValueDistance
from rl_modules.run.graph_search import gap_fillers
from small_networks import small_inputs

HEIGHT, WIDTH = 40, 6
CORRIDOR = [(x, y) for x in range(WIDTH + 1) for y in range(HEIGHT + 1) if x in (0, WIDTH) or y == HEIGHT]


class Straight(torch.nn.Module):
    def forward(self, raw):
        return (raw[:, 4:] - raw[:, 2:4]).norm(dim=1, keepdim=True)


@pytest.fixture
def waypoints():
    nodes = torch.tensor(np.random.default_rng(0).permutation(CORRIDOR)).float()
    return Waypoints(Straight(), nodes, nodes, edge_steps=1.1, aim_steps=2.5)


def aim(waypoints, place, goal):
    place, goal = np.array(place, float), np.array(goal, float)
    return waypoints.next_goal({"observation": place, "achieved_goal": place, "desired_goal": goal}).tolist()


def test_it_leads_round_the_wall_as_far_ahead_as_it_may_and_ends_at_the_goal_itself(waypoints):
    path, goal = [[0, 0]], [WIDTH, 0.25]
    while path[-1] != goal and len(path) < 100:
        path.append(aim(waypoints, path[-1], goal))
    assert path[:3] == [[0, 0], [0, 2], [0, 4]]
    assert path[19:24] == [[0, 38], [1, 40], [3, 40], [5, 40], [6, 38]]  # it cuts the corners
    assert path[-2:] == [[WIDTH, 2], goal]


def test_each_row_has_its_own_way_and_a_new_goal_gets_a_new_one(waypoints):
    assert aim(waypoints, [[0, 10], [0, 10]], [[WIDTH, 0], [0, 0]]) == [[0, 12], [0, 8]]
    assert aim(waypoints, [[0, 10], [0, 10]], [[0, 0], [0, 0]]) == [[0, 8], [0, 8]]


def test_an_agent_that_was_carried_off_its_way_gets_a_new_one(waypoints):
    aim(waypoints, [0, 30], [0, 0])
    aims = [aim(waypoints, [WIDTH, 10], [0, 0]) for _ in range(101)]
    assert (aims[0], aims[-1]) == ([0, 9], [WIDTH, 12])


def test_a_value_is_turned_into_the_steps_that_would_earn_it():
    value = torch.tensor([0, -1, -1 - 0.9 - 0.81, 5])
    distance = ValueDistance(small_inputs(), 0.9, (-10, 0), lambda state: value)
    assert distance(torch.zeros(4, 3))[:, 0].tolist() == pytest.approx([0, 1, 3, 0], abs=1e-5)


def test_an_agent_that_has_come_to_rest_is_shown_other_points_until_it_moves_on(waypoints):
    aims = [aim(waypoints, [0, 30], [0, 0]) for _ in range(40)]
    assert aims[:5] == [[0, 28]] * 5
    assert {y for _, y in aims} == {27, 28, 29, 30}
    assert aim(waypoints, [0, 29], [0, 0]) == [0, 27]


def test_no_goal_is_nearer_than_the_usual_speed_allows():
    distance = ValueDistance(small_inputs(), 0.9, (-10, 0), lambda state: torch.full((2,), -1.0))
    distance.top_speed = torch.tensor([0.5])
    assert distance(torch.tensor([[0, 3, 3.1], [0, 3, -7]]))[:, 0].tolist() == pytest.approx([1, 20])


def test_an_agent_at_its_goal_is_left_there(waypoints):
    assert [aim(waypoints, [0, 0.25], [0, 0.25]) for _ in range(40)] == [[0, 0.25]] * 40


def test_spare_states_fill_only_the_gaps_between_nodes():
    nodes, spare = np.r_[-30:1, 16:47][:, None] * 1.0, np.arange(-30.0, 47)[:, None]
    assert spare[gap_fillers(nodes, spare, 2.5), 0].tolist() == [8, 4, 12]
    assert gap_fillers(nodes, spare, 8) == []
