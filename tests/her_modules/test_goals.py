"""Further goals, and gathering only some fields. Each state holds its episode's number and its own step."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from her_modules.episodes import Episodes
from her_modules.goals import DRAWS_PER_GOAL, Goals
from her_modules.indices import ReplaySource
from her_modules.relabel import Relabeller
from her_modules.sampler import Sampler
from her_modules.symmetry import Affine, Reflection, Shift, Symmetry
from her_modules.transitions import ALL_FIELDS, fields_read_by
from rl_modules.learners.sampled_goals import GoalSampling
from rl_modules.methods.ddpg import DDPG

ROWS = 40_000


def source(lengths, first=1, share=1.0):
    states = np.array([(first + n, step) for n, length in enumerate(lengths) for step in range(length + 1)], np.float32)
    columns = {"obs": 10 * states, "achieved": states, "goal": 0 * states, "action": states}
    episodes = Episodes.packed(columns, np.array(lengths), np.zeros(len(lengths)))
    return ReplaySource(lambda: episodes, share)


def drawn(sources, symmetry=None, rows=slice(None), **wanted):
    sampler, rng = Sampler(sources, Relabeller(), symmetry), np.random.default_rng(0)
    located = sampler.locate(rng.random((ROWS, sampler.draws_per_row))[rows])
    return sampler.gather(located), sampler.goals(
        located, wanted, rng.random((ROWS, DRAWS_PER_GOAL * len(wanted)))[rows]
    )


def shares(values):
    return (torch.bincount(values.long()) / len(values)).tolist()


def test_a_future_goal_is_uniform_or_geometric_and_stops_at_the_end():
    rows, goals = drawn([source([4, 4])], uniform=Goals(future=1), geometric=Goals(future=1, discount=0.5))
    at_start = rows.achieved[:, 1] == 0
    assert shares(goals["uniform"].steps[at_start]) == pytest.approx([0, 0.25, 0.25, 0.25, 0.25], abs=0.015)
    assert shares(goals["geometric"].steps[at_start]) == pytest.approx([0, 0.5, 0.25, 0.125, 0.125], abs=0.015)
    for goal in goals.values():
        assert torch.equal(goal.achieved - rows.achieved, torch.stack([0 * goal.steps, goal.steps], 1).float())


def test_shares_divide_the_rows_and_zero_steps_means_the_very_state():
    rows, goals = drawn([source([50] * 40)], value=Goals(0.2, 0.5, 0.3, discount=0.9))
    steps = goals["value"].steps
    assert shares(1 + steps.sign()) == pytest.approx([0.3, 0.2, 0.5], abs=0.01)
    assert torch.equal(steps == 0, (goals["value"].achieved == rows.achieved).all(1))


@settings(max_examples=20)
@given(st.tuples(*[st.integers(0, 3)] * 3).filter(any), st.floats(0.3, 0.99), st.integers(1, 30))
def test_ogbenchs_goals_have_their_shares_and_offsets(weights, gamma, length):
    current, future, any_state = asked = tuple(weight / sum(weights) for weight in weights)
    rows, goals = drawn([source([length] * 500)], **GoalSampling(asked, asked).goals(gamma))
    left = length - rows.achieved[:, 1]
    for name, mean_offset in (("value", (1 - gamma**left) / (1 - gamma)), ("policy", (1 + left) / 2)):
        steps, (episodes_on, steps_on) = goals[name].steps, (goals[name].achieved - rows.achieved).T
        found = [kind.float().mean().item() for kind in (steps == 0, steps > 0, steps < 0)]
        assert found == pytest.approx([current, future, any_state], abs=0.01)
        assert ((episodes_on == 0) & (steps_on == steps))[steps >= 0].all()
        assert steps[steps > 0].sum().item() == pytest.approx(mean_offset[steps > 0].sum().item(), rel=0.03)


def test_any_state_is_uniform_within_sources_that_keep_their_shares():
    _, goals = drawn(
        [source([1, 5], share=3), source([3], first=3), source([3], first=4, share=0)], far=Goals(any_state=1)
    )
    episode, step = goals["far"].achieved.T
    assert shares(episode) == pytest.approx([0, 0.75 * 2 / 8, 0.75 * 6 / 8, 0.25], abs=0.01)
    assert shares(step[episode == 2]) == pytest.approx([1 / 6] * 6, abs=0.01)


def test_a_sub_goal_stops_at_the_end_and_at_a_goal_in_its_episode():
    wanted = {"goal": Goals(future=0.5, any_state=0.5), "sub": Goals(steps=3, no_later_than="goal", with_obs=True)}
    rows, goals = drawn([source([9] * 3)], **wanted)
    limit = goals["goal"].steps.where(goals["goal"].steps >= 0, 3).clamp(max=3)
    assert torch.equal(goals["sub"].achieved[:, 1], (rows.achieved[:, 1] + limit).clamp(max=9))
    assert torch.equal(goals["sub"].obs, 10 * goals["sub"].achieved)
    assert goals["goal"].obs is None


def test_goals_are_mirrored_with_their_rows_and_a_slice_of_the_batch_gets_its_own():
    mirror = Affine(np.diag([-1.0, 1.0]), np.zeros(2))
    symmetry = Symmetry((Reflection(mirror, mirror, mirror),), (Shift(np.array([0, 10.0]), np.array([0, 1.0])),))
    sources, wanted = (
        [source([5, 7]), source([4], first=3)],
        {"next": Goals(steps=1, with_obs=True), "far": Goals(any_state=1)},
    )
    rows, goals = drawn(sources, symmetry, **wanted)
    assert (rows.achieved[:, 0] < 0).any()
    torch.testing.assert_close((goals["next"].achieved, goals["next"].obs), (rows.next_achieved, rows.next_obs))
    part = drawn(sources, symmetry, slice(100, 200), **wanted)[1]
    torch.testing.assert_close(part["far"].achieved, goals["far"].achieved[100:200])


@pytest.mark.parametrize(
    "arguments", [{}, {"future": 0.5}, {"steps": 2, "future": 1}, {"future": 1, "discount": 1}, {"steps": -1}]
)
def test_goals_that_make_no_sense_are_refused(arguments):
    with pytest.raises(ValueError, match="Goals"):
        Goals(**arguments)


def test_only_the_fields_asked_for_are_gathered():
    sampler = Sampler([source([5, 7])], Relabeller())
    draws = np.random.default_rng(0).random((50, sampler.draws_per_row))
    some, every = sampler.gathering(["goal"]).sample(draws), sampler.sample(draws)
    assert torch.equal(some.goal, every.goal)
    for use in (
        lambda: torch.cat([some.goal, some.first_obs]),
        lambda: some.first_obs.cpu(),
        lambda: some.first_obs * 2,
    ):
        with pytest.raises(ValueError, match="'first_obs' was not gathered"):
            use()


def test_a_class_that_prepares_its_own_way_gets_every_field_until_it_says_otherwise():
    class NewLoss(DDPG):
        def loss(self, batch): ...

    class NewBatch(DDPG):
        def prepare(self, sample): ...

    new_loss, new_batch = (fields_read_by(each.__new__(each), "prepare") for each in (NewLoss, NewBatch))
    assert "first_obs" not in new_loss
    assert new_batch == ALL_FIELDS
