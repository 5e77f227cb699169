"""DQN: its loss worked by hand, and bit flipping, which needs hindsight goals."""

import numpy as np
import pytest
import torch

import rl_modules as rl
from commands import ROOT
from her_modules.episodes import Sizes
from rl_modules.methods.dqn import DQN, DQNSettings
from rl_modules.networks.preprocessor import InputSettings
from small_networks import NETWORKS, batch_of

BITS = f"{ROOT}/docs/examples/bits.py:Bits15-v0"


def test_the_trained_network_chooses_the_next_action_and_the_target_values_it():
    inputs = rl.Preprocessor(Sizes(1, 1, 2), InputSettings(achieved_input=False), np.zeros(2), np.ones(2))
    dqn = DQN(inputs, NETWORKS, DQNSettings(gamma=0.5), (-np.inf, np.inf))
    for network, values in ((dqn.actor, [1.0, 2.0]), (dqn.target, [30.0, 10.0])):
        network.linears[-1].weight.data.zero_()
        network.linears[-1].bias.data.copy_(torch.tensor(values))
    batch = batch_of(state=[[0, 0]] * 2, next_state=[[0, 0]] * 2, reward=[3, 3], continues=[1, 0])
    loss, _ = dqn.loss(batch | {"action": torch.tensor([[0], [1]])})
    assert loss.item() == ((1 - (3 + 0.5 * 10)) ** 2 + (2 - 3) ** 2) / 2


@pytest.mark.slow
@pytest.mark.usefixtures("one_thread")
def test_bits_are_learned_with_hindsight_goals_and_not_without(tmp_path):
    options = {"n_epochs": 2, "video": False, "curve": False}
    assert rl.train(BITS, run_dir=tmp_path / "with", **options).metrics[-1]["Test/success_rate"] >= 0.9
    without = rl.train(BITS, run_dir=tmp_path / "without", replay_strategy="none", **options)
    assert without.metrics[-1]["Test/success_rate"] <= 0.05
    assert "actions do nothing" not in " ".join(without.diagnosis)
