"""The tanh-Gaussian policy: an actor's outputs are the means, then the log deviations."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_LOG_DEVIATIONS = (-20.0, 2.0)
_TAIL = 1e-7  # a float32 uniform draw can round to 0 or 1


def standard_normal(uniform: Tensor) -> Tensor:
    normal: Tensor = torch.special.ndtri(uniform.clamp(_TAIL, 1 - _TAIL))
    return normal


def mean_and_log_deviation(outputs: Tensor) -> tuple[Tensor, Tensor]:
    mean, log_deviation = outputs.chunk(2, -1)
    return mean, log_deviation.clamp(*_LOG_DEVIATIONS)


def squashed(mean: Tensor, log_deviation: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Actions [rows, action] in [-1, 1] for standard normal noise, and their log-probabilities [rows]."""
    x = torch.addcmul(mean, log_deviation.exp(), noise)
    # log(1 - tanh(x)^2) = 2 (log 2 + x - softplus(2x)), which stays exact where tanh saturates.
    terms = torch.addcmul(log_deviation, noise, noise, value=0.5).add(x - functional.softplus(2 * x), alpha=2)
    return x.tanh(), -noise.shape[-1] * (math.log(2 * math.pi) / 2 + math.log(4)) - terms.sum(-1)
