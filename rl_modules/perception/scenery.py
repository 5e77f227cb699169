"""Where particles are proposed, and what lies behind them. Each size of the particle model has its own way."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rl_modules.networks.gaussian import standard_normal
from rl_modules.perception.autoencoder import gaussian_kl, grid, narrowing, widening

_PATCH, _PRIOR_POINTS = 16, 32
_CLEARLY_DIFFERENT, _BLUR, _APART = 0.3, 5, 4.5  # a change in a channel; pixels; pixels


class FixedScenery(nn.Module):
    """One background for each view, the data's median. Proposals are the places that differ from it the most."""

    image: Tensor
    places: Tensor
    near: Tensor

    def __init__(self, side: int, views: int) -> None:
        super().__init__()
        places = grid(side // 2)
        self.register_buffer("image", torch.zeros(views, 3, side, side))
        self.register_buffer("places", places, persistent=False)
        self.register_buffer("near", torch.cdist(places, places) * side / 2 < _APART, persistent=False)

    def meet(self, images: Tensor) -> None:
        self.image.copy_(images.median(0).values)

    def propose(self, images: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Anchors [images, count, 2], the likeliest first, and a term of the loss for each image."""
        change = (images.unflatten(0, (-1, len(self.image))) - self.image).abs().amax(2).flatten(0, 1)
        foreground = (change / _CLEARLY_DIFFERENT).clamp(max=1)
        heat = functional.avg_pool2d(foreground[:, None], _BLUR + 1, 2, _BLUR // 2).flatten(1)
        chosen = []
        for _ in range(count):
            chosen.append(heat.argmax(1))
            heat = heat.masked_fill(self.near[chosen[-1]], -1)
        return self.places[torch.stack(chosen, 1)], images.new_zeros(len(images))

    def background(self, images: Tensor, covered: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The images without their objects, and the divergence of its latent from the prior."""
        return self.image.repeat(len(images) // len(self.image), 1, 1, 1), images.new_zeros(len(images))


class LearnedScenery(nn.Module):
    """DLPv2's: a keypoint in each patch, ranked by how sharp it is, and a background with a latent of its own."""

    patch_centres: Tensor
    cells: Tensor

    def __init__(self, side: int, views: int) -> None:
        super().__init__()
        self.heat = narrowing((16, 32, 64), 1)
        self.encode = nn.Sequential(narrowing((32, 64, 128), 4), nn.Flatten(), nn.Linear(side**2 // 4, 2))
        self.decode = widening(1, side, (32, 128, 64, 32), 3)
        self.register_buffer("patch_centres", grid(side // _PATCH), persistent=False)
        self.register_buffer("cells", grid(_PATCH // 4) * _PATCH / side, persistent=False)

    def meet(self, images: Tensor) -> None:
        pass

    def propose(self, images: Tensor, count: int) -> tuple[Tensor, Tensor]:
        patches = images.unfold(2, _PATCH, _PATCH).unfold(3, _PATCH, _PATCH).permute(0, 2, 3, 1, 4, 5).flatten(0, 2)
        shares = self.heat(patches).view(len(images), -1, len(self.cells)).softmax(-1)
        means = shares @ self.cells
        variance = (shares @ self.cells.square() - means.square()).sum(-1)
        sharpest = variance.topk(_PRIOR_POINTS, largest=False).indices
        points = (self.patch_centres + means).take_along_dim(sharpest[..., None], 1)
        gaps = (points[:, :count, None] - points.detach()[:, None]).square().sum(-1) / 2
        return points[:, :count], gaps.amin(1).sum(1) + gaps.amin(2).sum(1)

    def background(self, images: Tensor, covered: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_deviation = self.encode(images * (1 - covered)).chunk(2, -1)
        latent = mean + log_deviation.exp() * standard_normal(noise)
        return self.decode(latent).sigmoid(), gaussian_kl(mean, log_deviation)
