"""OGBench's policy: a Gaussian of fixed variance whose mean is not squashed, and is clipped when it acts."""

from typing import Any

from torch import Tensor, nn

from rl_modules.networks.mlp import MLP

_NEARLY_ONE = 1 - 1e-6


def clipped(mean: Tensor) -> Tensor:
    """An actor's outputs whose tanh is the mean, clipped to [-1, 1]."""
    return mean.clamp(-_NEARLY_ONE, _NEARLY_ONE).atanh()


class ClippedMean(nn.Module):
    """A loss reads `mean`. A tanh would lose its gradient wherever a weak cloning term lets it saturate."""

    def __init__(self, widths: list[int], activation: str, init: str = "default") -> None:
        super().__init__()
        self.mean = MLP(widths, activation=activation, init=init)

    def describe(self) -> dict[str, Any]:
        return {"widths": self.mean.widths, "activation": self.mean.activation}

    def forward(self, state: Tensor) -> Tensor:
        return clipped(self.mean(state))
