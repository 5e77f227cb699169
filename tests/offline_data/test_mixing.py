import pytest

from made_up import labelled
from offline_data.mixing import choose, mixture_counts


@pytest.mark.parametrize(
    ("available", "fractions", "counts"),
    [
        ([40_000, 40_000], [0.1, 0.9], [4000, 36_000]),
        ([1000, 9000], [0.1, 0.9], [1000, 9000]),
        ([100, 9000], [0.1, 0.9], [100, 900]),
        ([5000, 90], [0.1, 0.9], [10, 90]),
        ([70], [0.3], [70]),
    ],
)
def test_counts_keep_the_proportions(available, fractions, counts):
    assert mixture_counts(available, fractions) == counts


def test_the_seed_selects_distinct_episodes():
    first, again, other = (choose(labelled([1] * 50), 20, seed, "expert").starts.tolist() for seed in (0, 0, 1))
    assert first == again != other
    assert len(set(first)) == 20
