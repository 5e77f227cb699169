"""The interquartile mean and its bootstrap interval, as Agarwal et al. 2021 (arXiv 2108.13264) advise."""

from typing import NamedTuple

import numpy as np
from scipy import stats

_RESAMPLES = 2000


class Estimate(NamedTuple):
    centre: np.ndarray
    low: np.ndarray
    high: np.ndarray


def interquartile_mean(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """With fewer than four values it is their mean."""
    return np.asarray(stats.trim_mean(values, 0.25, axis=axis))


def estimate(by_seed: np.ndarray) -> Estimate:
    """Over the first axis, with a 95% percentile interval. One seed has none, which is given as NaN."""
    centre = interquartile_mean(by_seed)
    if len(by_seed) == 1:
        return Estimate(centre, centre * np.nan, centre * np.nan)
    resampled = stats.bootstrap(
        (by_seed,), interquartile_mean, n_resamples=_RESAMPLES, method="percentile", rng=np.random.default_rng(0)
    )
    return Estimate(centre, *resampled.confidence_interval)
