"""The losses of OGBench's methods, on linear networks. A state is (x, goal), and only x has weight in most of them."""

from math import exp, log

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rl_modules.learners.sampled_goals import GoalSampling, ddpg_bc_losses
from rl_modules.learners.statistic import Statistic
from rl_modules.methods.crl import CRL, CRLSettings, OnlineCRL
from rl_modules.methods.gciql import GCIQLSettings, SampledGCIQL
from rl_modules.methods.gcivl import GCIVL, GCIVLSettings
from rl_modules.methods.hawr import HAWR, HAWRSettings
from rl_modules.methods.hiql import HIQL, HIQLSettings
from rl_modules.methods.qrl import IQE, QRL, QRLSettings
from rl_modules.methods.sharsa import SHARSA, SHARSASettings
from small_networks import NETWORKS, batch_of, make_linear, make_linear_critics, small_inputs


def at(*places, goal=0):
    return [[x, goal] for x in places]


def made(learner, settings, *more):
    return learner(small_inputs(), NETWORKS, GoalSampling(), settings, *more)


def losses(learner, **columns):
    return {name.partition("/")[2]: value.item() for name, value in learner.loss(batch_of(**columns))[1].items()}


def softplus(x):
    return log(1 + exp(x))


# The last row's goal is its own state. With a discount of 1/2 and a value of x, the backups are 1, -3 and 0.
ROWS = {"state": at(-1, -1, -1), "next_state": at(4, -4, 9), "reward": [-1, -1, 0], "continues": [1, 1, 0]}
ROWS |= {"policy_state": at(0, 0, 0), "action": [[0.5], [-1], [0.1]]}
# For values x and x + 1, with targets x and x + 2: the advantages are 1, -3 and 0, the first value's errors 2, -2
# and 1, and the second's 2, -2 and 0.
TWIN_VALUE_LOSS = (0.9 * 4 + 0.1 * 4 + 0.9 * 1) / 3 + (0.9 * 4 + 0.1 * 4) / 3


def test_gcivl():
    gcivl = made(GCIVL, GCIVLSettings(gamma=0.5, awr_temperature=2))
    make_linear_critics(gcivl.values, [[1.0, 0]] * 2, [[0.0], [1]])
    make_linear_critics(gcivl.target_values, [[1.0, 0]] * 2, [[0.0], [2]])
    make_linear(gcivl.actor.mean, [0.0, 0])
    # The weights are 4, 1, and the limit of 100.
    expected = {"value": TWIN_VALUE_LOSS, "actor": (4 * 0.25 + 1 + 100 * 0.01) / 3 / 2}
    assert losses(gcivl, **ROWS, policy_next_state=at(log(2), 0, 10)) == pytest.approx(expected)


def test_gciql():
    gciql = made(SampledGCIQL, GCIQLSettings(gamma=0.5, bc_weight=0.1))
    make_linear(gciql.value, [1.0, 0])
    for critics in (gciql.critics, gciql.target_critics):
        make_linear_critics(critics, [[1.0, 0, 1]] * 2, [[0.0], [1]])
    make_linear(gciql.actor.mean, [0.0, 0], 2)  # Q sees this clipped to 1, and cloning sees it whole
    expected = {
        "value": (0.9 * 0.25 + 0.1 * 1 + 0.9 * 0.01) / 3,
        "critic": (1.5**2 + 1 + 0.9**2) / 3 + (0.5**2 + 4 + 0.1**2) / 3,
        "actor": -1 + 0.1 * (1.5**2 + 3**2 + 1.9**2) / 3 / 2,
    }
    assert losses(gciql, **ROWS) == pytest.approx(expected)


def test_the_policy_loss_divides_by_the_size_that_q_has():
    size = Statistic()
    size.value.data.fill_(log(4))
    actor_loss, size_loss = ddpg_bc_losses(torch.tensor([-6.0, 2]), torch.tensor(1.0), size)
    (actor_loss + size_loss).backward()
    assert (actor_loss.item(), size.value.grad.item()) == pytest.approx((2 / 4 + 1, 0), abs=1e-5)


def test_hiql():
    hiql = made(HIQL, HIQLSettings(gamma=0.5, expectile=0.9, awr_temperature=1, code_size=1))
    # A code is the sign of the goal. Under a positive one, the values are those of GCIVL's test.
    for values, second in ((hiql.values, 0.0), (hiql.target_values, 1.0)):
        make_linear(values.encoder, [0.0, 1], 0.5)
        make_linear_critics(values.twins, [[1.0, 1]] * 2, [[-1.0], [second]])
    make_linear(hiql.actor.low, [0.0, 1])
    make_linear(hiql.actor.high, [0.0, 0], 0.5)
    low = {"low_state": at(0, 0, 0, goal=-7), "low_next_state": at(log(2), 0, log(3), goal=-7)}
    high = {"to_sub_goal": [[0, 7], [0, -7], [0, 7]], "from_sub_goal": at(0, log(2), log(5))}
    expected = {
        "value": TWIN_VALUE_LOSS,
        "actor": (2 * 1.5**2 + 0 + 3 * 1.1**2) / 3 / 2,
        "high_actor": (0.5**2 + 2 * 1.5**2 + 5 * 0.5**2) / 3 / 2,
    }
    assert losses(hiql, **ROWS, **low, **high) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("trains", [False, True])
def test_hiqls_low_policy_trains_the_code_only_if_asked(trains):
    hiql = made(HIQL, HIQLSettings(actor_trains_code=trains))
    states = dict.fromkeys(("low_state", "low_next_state", "to_sub_goal", "from_sub_goal"), at(0, 1, 2, goal=3))
    _, metrics = hiql.loss(batch_of(**ROWS, **states))
    (metrics["Loss/actor"] + metrics["Loss/high_actor"]).backward()
    assert any(each.grad is not None and each.grad.any() for each in hiql.values.encoder.parameters()) == trains
    assert all(each.grad is None for each in hiql.values.twins.parameters())


def test_crl_compares_rows_only_within_a_block():
    crl = made(CRL, CRLSettings(latent_size=4, bc_weight=0.1), 2)
    # A logit is 4 (x + action) goal / sqrt(4), and twice that by the second critic.
    make_linear_critics(crl.step_encoders, [[1.0, 1], [2, 2]], [[0.0] * 4] * 2)
    make_linear_critics(crl.goal_encoders, [[1.0]] * 2, [[0.0] * 4] * 2)
    make_linear(crl.actor.mean, [0.0, 0], 2)
    rows = {"own": [[1], [0], [0], [-1]], "action": [[0], [0.5], [1], [0]], "value_goal": [[1], [-1], [0], [2]]}
    own, others = [2, -1, 0, -4], [-2, 1, 4, 0]
    entropies = [softplus(size * logit) for size in (1, 2) for logit in (*(-each for each in own), *others)]
    expected = {"critic": np.mean(entropies), "actor": -(4 + 2 + 2 + 0) / 4 + 0.1 * (4 + 1.5**2 + 1 + 4) / 4 / 2}
    assert losses(crl, **rows, policy_goal=[[1]] * 4, policy_state=at(0, 0, 0, 0)) == pytest.approx(expected)


def test_online_crl():
    crl = made(OnlineCRL, CRLSettings(latent_size=1), 2)
    make_linear_critics(crl.step_encoders, [[1.0, 1]], [[0.0]])
    make_linear_critics(crl.goal_encoders, [[1.0]], [[0.0]])
    make_linear(crl.actor, [0.0, 0])
    rows = {"own": [[0], [3]], "action": [[-1], [1]], "value_goal": [[1], [5]], "policy_state": at(0, 0)}
    found = losses(crl, **rows, noise=[[0], [0]])
    totals = np.log([exp(-2) + exp(-6), exp(-3) + exp(-1)])
    assert found["critic"] == pytest.approx(np.mean(totals + np.array([2, 1]) + 0.1 * totals**2), abs=1e-5)
    assert found["actor"] == pytest.approx((1 + 2) / 2 - found["entropy"], abs=1e-5)  # the policy's action is 0


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=6, max_size=6))
def test_the_quasimetric_blends_the_mean_and_the_largest_union_of_intervals(intervals):
    x, y = torch.tensor(intervals).float().T[:, None]
    unions = [len({cell for ends in intervals[group::2] for cell in range(*ends)}) for group in range(2)]
    assert IQE(size=3, scale=10)(x, y).item() == pytest.approx(10 * (np.mean(unions) + max(unions)) / 2)


def test_qrl():
    qrl = made(QRL, QRLSettings(latent_groups=1, latent_group_size=1, bc_weight=0.1), True)
    make_linear(qrl.quasimetric.encoder, [1.0])  # so a distance is how far right the goal is
    make_linear(qrl.model, [0.0, 1])
    make_linear(qrl.actor.mean, [0.0, 0], 2)
    qrl.log_multiplier.value.data.fill_(log(3))
    rows = {"here": [[0], [0]], "next": [[3], [-5]], "value_goal": [[400], [-1]], "policy_goal": [[7], [0]]}
    expected = {
        "step_excess": 2**2 / 2,
        "value": 100 * (softplus(1) + softplus(5)) / 2 + 3 * 0.05,
        "model": (2 + 4) / 2 / 2,
        "actor": 6 / 2 + 0.1 * (1 + 9) / 2 / 2,
    }
    batch = rows | {"policy_state": at(0, 0), "action": [[1], [-1]]}
    assert losses(qrl, **batch) == pytest.approx(expected)
    qrl.loss(batch_of(**batch))[0].backward()
    assert qrl.log_multiplier.value.grad.item() == pytest.approx(3 * (0.05 - 2))  # it rises while steps are too long


def test_sharsa():
    sharsa = made(SHARSA, SHARSASettings())
    make_linear(sharsa.value, [1.0, 0])
    make_linear_critics(sharsa.actor.critics, [[0.0, 0, 1]] * 2, [[0.0], [1]])
    make_linear_critics(sharsa.target_critics, [[0.0, 0, 0]] * 2, [[log(3)], [5]])
    for flow in (sharsa.actor.high, sharsa.actor.low):
        make_linear(flow, [0.0, 0, 1, 0])  # the velocity is the point
    values = {"state": at(2, 2), "valued": [[1], [1]], "from_sub_goal": at(0, 0), "discount": [0.8, 0.8]}
    high = {"policy_state": at(0, 0), "high": [[4], [0]], "high_noise": [[0], [2]], "high_time": [[0.25], [0.5]]}
    low = {"low": [[9], [9]], "action": [[1], [1]], "low_noise": [[-1], [1]], "low_time": [[0.5], [0]]}
    expected = {
        "critic": np.mean([softplus(logit) - logit * backup for logit in (1, 2) for backup in (0.8, 0.8 / 2)]),
        "value": softplus(2) - 2 * 0.75,
        "high_actor": ((1 - 4) ** 2 + (1 + 2) ** 2) / 2,
        "actor": ((0 - 2) ** 2 + (1 - 0) ** 2) / 2,
    }
    assert losses(sharsa, **values, **high, **low, arrives=[1, 0]) == pytest.approx(expected)


def test_sharsa_follows_the_sub_goal_that_the_lower_critic_likes_best():
    actor = made(SHARSA, SHARSASettings(candidates=3, flow_steps=2)).actor
    actor.noise[:, 0] = torch.tensor([-0.3, 0.1, 0.6])
    make_linear(actor.high, [0.0, 0, 0, 0], 0.1)
    make_linear_critics(actor.critics, [[0.0, 0, 1], [0, 0, -1]], [[0.0], [0.4]])
    make_linear(actor.low, [0.0, 1, 0, 0])
    assert actor(torch.zeros(1, 2)).tanh().item() == pytest.approx(0.2)


def test_hawr():
    hawr = made(HAWR, HAWRSettings(gamma=0.5, sub_goal_steps=4, awr_temperature=2, low_temperature=2, modes=2))
    for value in (hawr.value, hawr.target_value):
        make_linear(value, [1.0, 0])
    make_linear(hawr.actor.low, [0.0, 1, 0])  # the action is the sub-goal
    make_linear(hawr.actor.high, [0.0, 0])
    deviation = softplus(0) + 0.1
    hawr.actor.high.linears[-1].bias.data = torch.tensor([log(3), 1, 0, 0, -1, 0])  # 3/4 at 1, and 1/4 at -1
    one, three = 0, -log(7)  # the logits of so many steps left
    value = {"value_first": at(-1, -1), "value_last": at(one, one), "value_steps": [2, 1], "arrives": [0, 1]}
    # The high stretches waste 2 steps of 4, and 6. Of the low ones the first is too good to be true.
    high = {"high_first": at(three, one), "high_last": at(one, three), "high_steps": [4, 4], "sub_goal": [[1], [-1]]}
    low = {"low_first": at(three, one), "low_last": at(one, one), "low_steps": [1, 2], "action": [[0], [1]]}
    far = exp(-((2 / deviation) ** 2) / 2)
    expected = {
        "value": (0.2 * (softplus(-1) + 0.125) + 0.8 * (softplus(-1) + 0.5)) / 2,
        "high_actor": -(exp(-1) * log((3 + far) / 4 / deviation) + exp(-3) * log((3 * far + 1) / 4 / deviation)) / 2,
        "actor": (1 + exp(-2) * 4) / 2 / 2,
    }
    assert losses(hawr, **value, **high, **low) == pytest.approx(expected)
    hawr.actor.low.linears[-1].weight.data /= 2
    assert hawr.actor(torch.zeros(2)).tanh().item() == pytest.approx(0.5)  # towards the likelier mode, not the mean
