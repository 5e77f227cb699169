"""A statistic of the global batch, tracked without a collective of its own."""

import torch
from torch import nn


class Statistic(nn.Module):
    """One number, fitted by a term of the loss whose minimum is the statistic.

    Its gradient travels in the learner's flat buffer. A quantile or a log-mean-exp computed on each rank's slice
    would instead make the result depend on the rank count.
    """

    RATE = 0.01

    def __init__(self) -> None:
        super().__init__()
        self.value = nn.Parameter(torch.zeros(()))
