"""How many steps a learner thinks that a goal is away. Graph search plans with this."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from rl_modules.networks.preprocessor import Preprocessor

_LEAST_NEARNESS = 1e-5


class Distance(nn.Module):
    """From raw rows of an observation, an achieved goal and a goal, side by side, to steps [rows, 1].

    `top_speed` [goal] is how far a step can usually move each column. No goal is nearer than that allows, even if a
    rare jump once led there, or the network has found a way through a wall.
    """

    top_speed: Tensor

    def __init__(self, inputs: Preprocessor) -> None:
        super().__init__()
        self.inputs = inputs
        self.register_buffer("top_speed", torch.full((inputs.sizes.goal,), math.inf), persistent=False)

    def steps(self, obs: Tensor, achieved: Tensor, goal: Tensor) -> Tensor:
        """[rows]"""
        raise NotImplementedError

    def forward(self, raw: Tensor) -> Tensor:
        sizes = self.inputs.sizes
        obs, achieved, goal = raw.split([sizes.obs, sizes.goal, sizes.goal], -1)
        fewest = ((goal - achieved).abs() / self.top_speed).amax(-1)
        return torch.maximum(self.steps(obs, achieved, goal), fewest)[:, None]


class ValueDistance(Distance):
    """The steps after which discounting would leave a value where it is between `bounds`: never there, and there now.

    `value` takes states and then the `networks`, and gives [rows]. It must reach them in no other way, since they
    are copied.
    """

    def __init__(
        self,
        inputs: Preprocessor,
        gamma: float,
        bounds: tuple[float, float],
        value: Callable[..., Any],
        *networks: nn.Module,
    ) -> None:
        super().__init__(inputs)
        self.gamma, self.bounds, self.value, self.networks = gamma, bounds, value, nn.ModuleList(networks)

    def steps(self, obs: Tensor, achieved: Tensor, goal: Tensor) -> Tensor:
        (never, now), value = self.bounds, self.value(self.inputs(obs, achieved, goal), *self.networks)
        return torch.log(((value - never) / (now - never)).clamp(_LEAST_NEARNESS, 1)) / math.log(self.gamma or 1e-9)
