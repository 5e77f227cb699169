"""Actors of two levels: the high one names a sub-goal, and the low one acts towards it without seeing the goal.

`own` lists the columns of a state that do not depend on its goal, and `hidden` the widths of the hidden layers.
"""

from typing import Any

import torch
from torch import Tensor, nn

from rl_modules.networks.clipped import clipped
from rl_modules.networks.ensemble import Critics
from rl_modules.networks.mlp import MLP, NetworkSettings

MAGNIFIED = 5
_LEAST_DEVIATION = 0.1  # or a column that mostly rests would take all of the likelihood


def on_sphere(code: Tensor) -> Tensor:
    """Scaled so that the mean square of each row is 1."""
    return code * (code.square().mean(-1, keepdim=True) + 1e-12).rsqrt()


class _TwoLevels(nn.Module):
    own: Tensor

    def __init__(self, own: list[int], **arguments: Any) -> None:
        super().__init__()
        self._arguments = {"own": own} | arguments
        self.register_buffer("own", torch.tensor(own), persistent=False)

    def describe(self) -> dict[str, Any]:
        return self._arguments

    def towards(self, state: Tensor, sub_goal: Tensor) -> Tensor:
        """What the low level reads."""
        return torch.cat([state.index_select(-1, self.own), sub_goal], -1)


class CodedHierarchy(_TwoLevels):
    """HIQL's actor. A sub-goal is a learned code of `code` values."""

    def __init__(
        self, width: int, own: list[int], code: int, actions: int, hidden: list[int], activation: str, init: str
    ) -> None:
        super().__init__(own, width=width, code=code, actions=actions, hidden=hidden, activation=activation, init=init)
        self.high = MLP([width, *hidden, code], activation=activation, init=init)
        self.low = MLP([len(own) + code, *hidden, actions], activation=activation, init=init)

    def forward(self, state: Tensor) -> Tensor:
        return clipped(self.low(self.towards(state, on_sphere(self.high(state)))))


class Flow(MLP):
    """The velocity that carries noise to a sample, given a condition (Lipman et al. 2023, arXiv 2210.02747)."""

    def velocity(self, condition: Tensor, point: Tensor, time: Tensor) -> Tensor:
        velocity: Tensor = self(torch.cat([condition, point, time], -1))
        return velocity

    def loss(self, condition: Tensor, target: Tensor, noise: Tensor, time: Tensor) -> Tensor:
        return (self.velocity(condition, noise.lerp(target, time), time) - (target - noise)).square().mean()

    def sample(self, condition: Tensor, noise: Tensor, steps: int) -> Tensor:
        point = noise
        for step in range(steps):
            point = point + self.velocity(condition, point, torch.full_like(point[..., :1], step / steps)) / steps
        return point


class FlowHierarchy(_TwoLevels):
    """SHARSA's actor. Of `candidates` sub-goals from the high flow, the low flow gets the one that the critics prefer.

    The flows start from the same noise at every step, so that a saved policy is a function of the state.
    """

    noise: Tensor

    def __init__(
        self,
        width: int,
        own: list[int],
        goal: int,
        actions: int,
        hidden: list[int],
        activation: str,
        init: str,
        layer_norm: bool,
        candidates: int,
        steps: int,
    ) -> None:
        layers: dict[str, Any] = {"layer_norm": layer_norm, "activation": activation, "init": init}
        sizes = {"width": width, "goal": goal, "actions": actions, "candidates": candidates, "steps": steps}
        super().__init__(own, hidden=hidden, **sizes, **layers)
        self.high = Flow([width + goal + 1, *hidden, goal], **layers)
        self.low = Flow([len(own) + goal + actions + 1, *hidden, actions], **layers)
        shape = NetworkSettings(layer_norm=layer_norm, init=init, hidden_sizes=tuple(hidden))
        self.critics = Critics(shape, width + goal, activation=activation)
        self._steps, self._actions = steps, actions
        self.register_buffer("noise", torch.randn(candidates, goal))

    def forward(self, state: Tensor) -> Tensor:
        rows, (count, goal) = state.reshape(-1, state.shape[-1]), self.noise.shape
        repeated = rows[:, None].expand(-1, count, -1).flatten(0, 1)
        sub_goals = self.high.sample(repeated, self.noise.repeat(rows.shape[0], 1), self._steps)
        best = self.critics(repeated, sub_goals).amin(0).view(-1, count, 1).argmax(1, keepdim=True)
        chosen = sub_goals.view(-1, count, goal).gather(1, best.expand(-1, -1, goal))[:, 0]
        action = self.low.sample(self.towards(rows, chosen), rows.new_zeros(rows.shape[0], self._actions), self._steps)
        return clipped(action).reshape(*state.shape[:-1], self._actions)


class Mixture(MLP):
    """A mixture of Gaussians with diagonal covariance, given a condition (Bishop 1994, Mixture density networks)."""

    def __init__(self, condition: int, hidden: list[int], size: int, modes: int, **layers: Any) -> None:
        super().__init__([condition, *hidden, modes * (1 + 2 * size)], **layers)
        self._modes, self._size = modes, size

    def _parts(self, condition: Tensor) -> list[Tensor]:
        """The logits [rows, modes, 1], and the means and the deviations before softplus [rows, modes, size]."""
        outputs: Tensor = self(condition)
        return list(outputs.view(-1, self._modes, 1 + 2 * self._size).split([1, self._size, self._size], -1))

    def log_likelihood(self, condition: Tensor, target: Tensor) -> Tensor:
        """[rows], without its constant."""
        logits, means, spreads = self._parts(condition)
        deviations = nn.functional.softplus(spreads) + _LEAST_DEVIATION
        costs = (((means - target[:, None]) / deviations).square() / 2 + deviations.log()).sum(-1)
        return (logits[..., 0].log_softmax(-1) - costs).logsumexp(-1)

    def likeliest(self, condition: Tensor) -> Tensor:
        """The mean [rows, size] of the mode that has the most weight."""
        logits, means, _ = self._parts(condition)
        return means.gather(1, logits.argmax(1, keepdim=True).expand(-1, -1, self._size))[:, 0]


class MixtureHierarchy(_TwoLevels):
    """HAWR's actor. Of several ways on, the high level takes the likeliest, where a mean would lie between them."""

    def __init__(
        self,
        width: int,
        own: list[int],
        goal: int,
        actions: int,
        hidden: list[int],
        activation: str,
        init: str,
        layer_norm: bool,
        modes: int,
    ) -> None:
        layers: dict[str, Any] = {"activation": activation, "init": init}
        sizes = {"width": width, "goal": goal, "actions": actions, "modes": modes}
        super().__init__(own, hidden=hidden, layer_norm=layer_norm, **sizes, **layers)
        self.high = Mixture(width, hidden, goal, modes, layer_norm=layer_norm, **layers)
        self.low = MLP([len(own) + 2 * goal, *hidden, actions], **layers)

    def towards(self, state: Tensor, sub_goal: Tensor) -> Tensor:
        """A short way is also shown magnified, since the last of it decides success."""
        return super().towards(state, torch.cat([sub_goal, (MAGNIFIED * sub_goal).clamp(-MAGNIFIED, MAGNIFIED)], -1))

    def forward(self, state: Tensor) -> Tensor:
        rows = state.reshape(-1, state.shape[-1])
        action = self.low(self.towards(rows, self.high.likeliest(rows)))
        return clipped(action).reshape(*state.shape[:-1], action.shape[-1])
