"""A trained policy, and its self-contained file. Needs no MPI, GPU or environment."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from her_modules.episodes import Sizes
from mpi_utils.atomic import replacing
from mpi_utils.errors import BadInput
from rl_modules import her_model
from rl_modules.networks.gaussian import mean_and_log_deviation
from rl_modules.networks.inputs import Inputs, InputSettings
from rl_modules.networks.mlp import MLP

FORMAT, FORMAT_VERSION = "mpi-gcrl-policy", 2
# Version 2 added stochastic actors and the achieved goal as an input. A version 1 file is a valid version 2 one.
_READABLE = (1, 2)


class Policy(nn.Module):
    """Maps a goal environment's observation dict, or a batch of them, to deterministic numpy actions."""

    def __init__(self, inputs: Inputs, actor: MLP, origin: dict[str, Any] | None = None) -> None:
        super().__init__()
        self.inputs, self.actor = inputs, actor
        self.origin = origin or {}  # the task, method and package versions it was trained with

    @torch.inference_mode()
    def forward(self, observation: Mapping[str, ArrayLike], noise: np.ndarray | None = None) -> np.ndarray:
        """A stochastic policy given standard normal `noise` [..., action] samples its action."""
        sizes, device = self.inputs.sizes, self.inputs.action_low.device
        parts = []
        for key, width in (("observation", sizes.obs), ("achieved_goal", sizes.goal), ("desired_goal", sizes.goal)):
            if key not in observation:
                raise BadInput(f"the observation has no '{key}'.")
            part = np.array(observation[key], np.float32)
            if part.shape[-1:] != (width,):
                raise BadInput(f"'{key}' has shape {part.shape}, but this policy reads {width} values.")
            parts.append(torch.from_numpy(part).to(device))
        outputs = self.actor(self.inputs(*parts))
        if noise is not None and self.is_stochastic:
            mean, log_deviation = mean_and_log_deviation(outputs)
            outputs = mean.addcmul(log_deviation.exp(), mean.new_tensor(noise))
        return self.inputs.task_action(outputs[..., : sizes.action].tanh()).cpu().numpy()

    @property
    def is_stochastic(self) -> bool:
        return self.actor.widths[-1] > self.inputs.sizes.action

    def take_bounds_if_unknown(self, low: np.ndarray, high: np.ndarray) -> None:
        """A file from another trainer may not record its task's action bounds."""
        if self.origin.get("bounds_from_task"):
            self.inputs.action_low.copy_(torch.from_numpy(low))
            self.inputs.action_high.copy_(torch.from_numpy(high))

    def save(self, path: Path) -> None:
        contents = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "origin": self.origin,
            "sizes": asdict(self.inputs.sizes),
            "inputs": asdict(self.inputs.settings),
            "actor": {"kind": "mlp", "widths": self.actor.widths},
            # Cloned: a view would take the whole flat buffer, critics included, into the file.
            "state": {name: tensor.cpu().clone() for name, tensor in self.state_dict().items()},
        }
        with replacing(path) as file:
            torch.save(contents, file)


def load_policy(path: str | os.PathLike[str]) -> Policy:
    """Opens a `policy.pt`, the one in a run directory, or a `model.pt` of hindsight-experience-replay, on the CPU.

    It never runs code from the file.
    """
    file = Path(path).expanduser()
    if file.is_dir():
        file /= "model.pt" if (file / "model.pt").exists() and not (file / "policy.pt").exists() else "policy.pt"
    if not file.is_file():
        raise BadInput(f"there is no policy at {file}.")
    try:
        with warnings.catch_warnings(action="ignore"), her_model.reading_arrays():
            contents = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged file can raise nearly anything
        raise BadInput(f"{file} is damaged or is not a policy ({type(error).__name__}).") from error
    if not her_model.is_her_model(contents):
        if not isinstance(contents, dict) or contents.get("format") != FORMAT:
            raise BadInput(f"{file} is not a policy saved by mpi-gcrl or by hindsight-experience-replay.")
        if (version := contents.get("format_version")) not in _READABLE:
            raise BadInput(
                f"{file} has format version {version}; this release reads up to {FORMAT_VERSION}. Upgrade mpi-gcrl."
            )
    try:
        contents = contents if isinstance(contents, dict) else her_model.as_policy_contents(contents)
        sizes = Sizes(**contents["sizes"])
        bounds = np.zeros((2, sizes.action), np.float32)
        with torch.random.fork_rng(devices=[]):  # opening a file should not move the caller's random stream
            actor = MLP(contents["actor"]["widths"])
        policy = Policy(Inputs(sizes, InputSettings(**contents["inputs"]), *bounds), actor, contents["origin"])
        policy.load_state_dict(contents["state"])
    except (KeyError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise BadInput(f"{file} is damaged: its parts do not fit together ({type(error).__name__}).") from error
    return policy.requires_grad_(False)
