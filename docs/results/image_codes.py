"""How well a code of the camera arm's image shows its fingertip and its target: image_codes.py KIND.

KIND is ours, pca, vae or resnet. The last needs `pip install transformers`, and downloads its weights.
A network of the trainer's size learns both places from 2,500 frames. The figures are its median errors on 500 others.
"""

import json
import sys
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

import rl_modules
from rl_modules.envs.images import code_of, code_width
from rl_modules.perception.vae import SIZES, VAE

FRAMES, LEARNED_FROM, UPDATES = 3000, 2500, 2000


def frames_and_places() -> tuple[Tensor, Tensor]:
    arm = rl_modules.make_env("docs/examples/camera_arm.py:CameraArm-v0").unwrapped
    rng, frames, places = np.random.default_rng(0), [], []
    for seed in range(FRAMES):
        arm.reset(seed=seed)
        arm.data.qpos[:2] = rng.uniform(-3, 3, 2)
        frames.append(arm.step(np.zeros(2))[0])
        places.append(np.hstack([arm.get_body_com(name)[:2] for name in ("fingertip", "target")]))
    arm.close()
    return torch.tensor(np.array(frames)).float(), torch.tensor(np.array(places)).float()


def components(features: Tensor, count: int) -> Tensor:
    centred = features.flatten(1) - features.flatten(1)[:LEARNED_FROM].mean(0)
    return centred @ torch.pca_lowrank(centred[:LEARNED_FROM], count)[2]


def codes(kind: str, frames: Tensor) -> Tensor:
    images, width = frames.movedim(-1, 1) / 255, code_width(frames.shape[1:])
    if kind == "ours":
        return code_of(frames, frames.shape[1:], "image of integers")
    if kind == "pca":
        return components(frames, width)
    if kind == "resnet":
        from transformers import ResNetModel

        model = ResNetModel.from_pretrained("microsoft/resnet-50").eval().requires_grad_(False)
        return components(
            torch.cat([model((part - 0.45) / 0.225).last_hidden_state for part in images.split(100)]), width
        )
    vae = VAE(replace(SIZES["compact"], side=64, widths=(8, 16, 32, 32)), 1)
    optimizer = torch.optim.Adam(vae.parameters(), 2e-3)
    for _ in range(UPDATES):
        optimizer.zero_grad()
        vae.loss({"images": images[torch.randint(LEARNED_FROM, (32, 1))], "noise": torch.rand(32, 1, 32)})[0].backward()
        optimizer.step()
    return vae.entities(images[:, None]).flatten(1).detach()


def errors(inputs: Tensor, places: Tensor) -> list[float]:
    inputs = ((inputs - inputs[:LEARNED_FROM].mean(0)) / inputs[:LEARNED_FROM].std(0).clamp(min=0.01)).clamp(-15, 15)
    layers = [(nn.Linear(width, 128), nn.LayerNorm(128), nn.ReLU()) for width in (inputs.shape[1], 128, 128)]
    network = nn.Sequential(*(part for layer in layers for part in layer), nn.Linear(128, 4))
    optimizer = torch.optim.Adam(network.parameters())
    for update in range(UPDATES):
        optimizer.param_groups[0]["lr"], rows = 2e-3 * (1 - update / UPDATES), torch.randint(LEARNED_FROM, (128,))
        optimizer.zero_grad()
        (network(inputs[rows]) - 10 * places[rows]).square().mean().backward()
        optimizer.step()
    gaps = network(inputs[LEARNED_FROM:]) / 10 - places[LEARNED_FROM:]
    return (1000 * gaps.view(-1, 2, 2).norm(dim=2).median(0).values).tolist()


if __name__ == "__main__":
    torch.manual_seed(0)
    frames, places = frames_and_places()
    print(json.dumps(dict(zip(("fingertip_mm", "target_mm"), errors(codes(sys.argv[1], frames), places), strict=True))))
