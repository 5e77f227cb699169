import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from her_modules.relabel import Relabeller
from her_modules.sampler import Pool, Sampler
from her_modules.store import Store
from made_up import SIZES, draw, labelled


@given(st.lists(st.lists(st.integers(1, 8), min_size=1, max_size=5), min_size=1, max_size=12), st.integers(8, 50))
def test_the_store_holds_the_latest_episodes_whole(additions, capacity):
    store, lengths = Store(SIZES, capacity, horizon=8), []
    sampler = Sampler([Pool(lambda: store.episodes)], Relabeller("future", 1.0))
    for addition in additions:
        store.add(labelled(addition, first_id=len(lengths)))
        lengths += addition
        held = store.episodes
        expected = labelled(lengths[-len(held) :], first_id=len(lengths) - len(held))
        np.testing.assert_array_equal(held.obs[held.rows()], expected.obs)
        # At most a gap at the end of the ring and one part-overwritten episode are lost.
        assert len(held) == len(lengths) or len(held.rows()) > capacity - 2 * 9
        rows = draw(sampler, 64)
        np.testing.assert_array_equal(rows.goal[:, 0], rows.obs[:, 0])
        assert (rows.goal[:, 1] > rows.obs[:, 1]).all()


def test_capacity_counts_steps():
    store = Store(SIZES, 50, horizon=10)
    for episode in range(13):
        store.add(labelled([10], episode))
        assert store.episodes.steps == min(50, 10 * (episode + 1))


def test_an_episode_longer_than_the_store_is_refused():
    with pytest.raises(ValueError, match="does not fit"):
        Store(SIZES, 5, horizon=5).add(labelled([6]))
