"""Several critics of one shape, evaluated in one call per layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rl_modules.networks.mlp import MLP, NetworkSettings


class Critics(nn.Module):
    """Independent ReLU networks. Their LayerNorm has no gain or bias, which would cost a pass each."""

    def __init__(self, networks: NetworkSettings, inputs: int, outputs: int = 1, count: int = 2) -> None:
        super().__init__()
        members = [MLP(networks.widths(inputs, outputs), init=networks.init) for _ in range(count)]
        layers = list(zip(*(member.linears for member in members), strict=True))
        weights = [nn.Parameter(torch.stack([linear.weight.T for linear in layer])) for layer in layers]
        biases = [nn.Parameter(torch.stack([linear.bias[None] for linear in layer])) for layer in layers]
        self.weights, self.biases = nn.ParameterList(weights), nn.ParameterList(biases)
        self.count, self._layer_norm, self._layers = count, networks.layer_norm, list(zip(weights, biases, strict=True))

    def forward(self, state: Tensor, action: Tensor, frozen: bool = False, count: int | None = None) -> Tensor:
        """[critics, rows, outputs] of the first `count`. With `frozen`, gradients reach the inputs alone."""
        x = torch.cat([state, action], -1).expand(count or self.count, -1, -1)
        for index, (weight, bias) in enumerate(self._layers):
            if index:
                x = (functional.layer_norm(x, x.shape[-1:]) if self._layer_norm else x).relu_()
            used = [weight.detach(), bias.detach()] if frozen else [weight, bias]
            weights, biases = (tensor[:count] for tensor in used) if count else used
            x = torch.baddbmm(biases, x, weights)
        return x
