"""What is measured of a dataset's steps, on made-up bodies."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.signal import lfilter

from her_modules.episodes import Episodes, Sizes
from mpi_utils.normalizer import Normalizer
from rl_modules.data import motion
from rl_modules.data.sources import TrainingData
from rl_modules.data.training_data import Part
from rl_modules.networks.preprocessor import InputSettings, Preprocessor

EPISODES, ROWS = 20, 201
NOISE = np.random.default_rng(0).uniform(-1, 1, (EPISODES, ROWS))


def data(*columns, action=NOISE):
    obs, lengths = np.stack(columns, -1).reshape(EPISODES * ROWS, -1).astype(np.float32), np.full(EPISODES, ROWS - 1)
    arrays = {"obs": obs, "achieved": obs, "goal": obs, "action": action.reshape(-1, 1).astype(np.float32)}
    return [Episodes.packed(arrays, lengths, np.zeros(EPISODES, bool))]


def test_the_top_speed_leaves_out_rare_jumps_but_not_a_switch_that_is_rarely_used():
    is_rare = np.arange(ROWS) == 100
    walking, switch = np.cumsum(0.2 * NOISE + 30 * is_rare, 1), np.cumsum(0 * NOISE + is_rare, 1)
    assert motion.top_speed(data(walking, switch, 0 * NOISE)) == pytest.approx([0.2, 1, np.inf], rel=0.02)


def test_a_move_ends_with_its_episode():
    steadily = np.tile(np.arange(ROWS), (EPISODES, 1))
    assert motion.usual_move(data(steadily), 2) == pytest.approx([np.sqrt((199 * 4 + 1) / 200)])


@pytest.mark.parametrize("unit", [1, 1e-4])
def test_only_a_velocity_without_momentum_is_an_echo(unit):
    smooth = lfilter([0.3], [1, -0.9], NOISE)
    previous = np.roll(smooth, 1, 1)
    coasting = lfilter([1], [1, -0.98], previous)
    bodies = {
        "commanded velocity": ((np.cumsum(previous, 1), previous), [False, True]),
        "commanded force": ((np.cumsum(coasting, 1), coasting), [False, False]),
        "commanded position": ((previous, 0 * NOISE), [False, False]),
    }
    for name, (columns, expected) in bodies.items():
        found = motion.echoes(data(*(unit * each for each in columns), action=smooth))
        assert found.tolist() == expected, name


@pytest.mark.parametrize(("goal_columns", "is_seen"), [([0], False), ([0, 1], False), ([1], True), ([1, 1], True)])
def test_the_networks_cannot_see_an_echo_unless_it_was_chosen_as_the_goal(alone, goal_columns, is_seen):
    velocity = np.roll(NOISE, 1, 1)
    (whole,) = data(np.cumsum(velocity, 1), velocity)
    episodes = replace(whole, achieved=whole.obs[:, goal_columns], goal=whole.obs[:, goal_columns])
    inputs = Preprocessor(Sizes(2, len(goal_columns), 1), InputSettings(relative_goal=True), -np.ones(1), np.ones(1))
    training_data, normalizer = TrainingData([Part(episodes, 1, "")]), Normalizer(inputs.widths)
    training_data.fit(inputs, normalizer, alone, finds_pairs=False)
    training_data.fit_to_motion(inputs, normalizer, 5, hides_echoes=True)
    obs = torch.tensor([[0.0, 0], [0, 0.5], [0.5, 0]])
    still, moving, elsewhere = inputs(obs, obs[:, goal_columns], torch.zeros(3, len(goal_columns)))
    assert torch.allclose(still, moving, atol=1e-6) != is_seen
    assert not torch.allclose(still, elsewhere)


def test_a_row_is_near_a_jump_only_before_it_and_never_for_the_next_episodes_start():
    (episodes,) = data(np.cumsum(0 * NOISE + 0.2 + 30 * (np.arange(ROWS) == 100), 1))
    found = motion.near_a_jump(episodes, np.arange(ROWS + 5), np.array([0.2]), 3)
    assert np.flatnonzero(found).tolist() == [97, 98, 99]
