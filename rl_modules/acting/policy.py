"""A trained policy, and its self-contained file. Needs no MPI, GPU or environment."""

import copy
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from her_modules.episodes import Sizes
from mpi_utils.errors import BadInput
from rl_modules.acting import her_model
from rl_modules.envs.entities import Entities
from rl_modules.methods.disk.library import Library
from rl_modules.methods.ecrl.sub_goals import SubGoals
from rl_modules.networks import factory
from rl_modules.networks.entity_preprocessor import EntityPreprocessor
from rl_modules.networks.gaussian import mean_and_log_deviation
from rl_modules.networks.mlp import MLP
from rl_modules.networks.observation_preprocessor import ObservationPreprocessor
from rl_modules.networks.preprocessor import InputSettings, Preprocessor
from rl_modules.networks.tensor_files import TensorFormat, assembling
from rl_modules.perception.encoder import Encoder

FORMAT, FORMAT_VERSION = "mpi-gcrl-policy", 3
# Version 2 added stochastic actors and the achieved goal as an input.
# Version 3 added entities, sub-goals, encoders and skills.
_FILES = TensorFormat(FORMAT, FORMAT_VERSION, "policy")


class Policy(nn.Module):
    """Maps a goal environment's observation dict, or a batch of them, to deterministic numpy actions."""

    def __init__(
        self,
        inputs: Preprocessor,
        actor: factory.Actor,
        origin: dict[str, Any] | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        super().__init__()
        self.inputs, self.actor = inputs, actor
        self.origin = origin or {}  # the task, method and package versions it was trained with
        self.encoder = encoder  # of a policy that was trained from pixels
        self.sub_goals: SubGoals | None = None  # of one that serves one entity at a time
        self.skills: Library | None = None  # of a DISk run; `inputs` and `actor` are then its latest skill's

    @torch.inference_mode()
    def forward(self, observation: Mapping[str, ArrayLike] | ArrayLike, noise: np.ndarray | None = None) -> np.ndarray:
        """A stochastic policy given standard normal `noise` [..., action] samples its action."""
        sizes, device = self.inputs.sizes, self.inputs.action_low.device
        if isinstance(
            self.inputs, ObservationPreprocessor
        ):  # a skill reads no goal, so it takes a bare observation too
            obs = observation.get("observation", ()) if isinstance(observation, Mapping) else observation
            observation = {"observation": obs} | dict.fromkeys(("achieved_goal", "desired_goal"), np.zeros(sizes.goal))
        if not isinstance(observation, Mapping):
            raise BadInput("this policy reads a dict of 'observation', 'achieved_goal' and 'desired_goal'.")
        parts = []
        for key, width in (("observation", sizes.obs), ("achieved_goal", sizes.goal), ("desired_goal", sizes.goal)):
            if key not in observation:
                raise BadInput(f"the observation has no '{key}'.")
            part = np.array(observation[key], np.float32)
            if part.shape[-1:] != (width,) and not self._fits_other_count(observation):
                raise BadInput(f"'{key}' has shape {part.shape}, but this policy reads {width} values.")
            parts.append(torch.from_numpy(part).to(device))
        outputs = self.actor(self.inputs(*parts))
        if noise is not None and self.is_stochastic:
            mean, log_deviation = mean_and_log_deviation(outputs)
            outputs = mean.addcmul(log_deviation.exp(), mean.new_tensor(noise))
        return self.inputs.task_action(outputs[..., : sizes.action].tanh()).cpu().numpy()

    @property
    def is_stochastic(self) -> bool:
        outputs = self.actor.widths[-1] if isinstance(self.actor, MLP) else self.actor.shape.outputs
        return outputs > self.inputs.sizes.action

    @property
    def entities(self) -> Entities | None:
        return self.inputs.entities if isinstance(self.inputs, EntityPreprocessor) else None

    def fits(self, sizes: Sizes) -> bool:
        """A network over entities takes any number of them."""
        if self.entities is None or isinstance(self.actor, MLP):
            return sizes == self.inputs.sizes
        return sizes.action == self.inputs.sizes.action and self.entities.fits(sizes.obs, sizes.goal)

    def skill(self, number: int) -> "Policy":
        """One frozen skill, on the CPU."""
        if self.skills is None:
            raise BadInput("this policy has no skills; those of --method disk do.")
        if not 0 <= number < len(self.skills):
            raise BadInput(f"there is no skill {number}: {len(self.skills)} are finished, and the first is skill 0.")
        inputs, actor = copy.deepcopy(self.inputs).cpu(), copy.deepcopy(self.actor).cpu()
        self.skills.thaw(number, inputs, actor)
        return Policy(inputs, actor, self.origin).requires_grad_(False)

    def each_skill(self) -> list["Policy"]:
        return [self.skill(number) for number in range(len(self.skills or ()))]

    def _fits_other_count(self, observation: Mapping[str, ArrayLike]) -> bool:
        obs, goal = (np.shape(observation.get(key, ()))[-1:] for key in ("observation", "desired_goal"))
        return bool(obs and goal and self.entities) and self.fits(Sizes(obs[0], goal[0], self.inputs.sizes.action))

    def take_bounds_if_unknown(self, low: np.ndarray, high: np.ndarray) -> None:
        """A file from another trainer may not record its task's action bounds."""
        if self.origin.get("bounds_from_task"):
            self.inputs.action_low.copy_(torch.from_numpy(low))
            self.inputs.action_high.copy_(torch.from_numpy(high))

    def save(self, path: Path) -> None:
        contents = {
            "origin": self.origin,
            "sizes": asdict(self.inputs.sizes),
            "inputs": asdict(self.inputs.settings),
            "actor": factory.describe(self.actor),
            "entities": self.entities and asdict(self.entities),
            "sub_goals": self.sub_goals and [self.sub_goals.reached_within, self.sub_goals.steps_each],
            "reads_goals": not isinstance(self.inputs, ObservationPreprocessor),
            "skills": None if self.skills is None else [*self.skills.weights.shape, self.skills.test_steps],
            "encoder": self.encoder and self.encoder.contents(),
            # Cloned: a view would take the whole flat buffer, critics included, into the file.
            "state": {name: tensor.cpu().clone() for name, tensor in self.state_dict().items()},
        }
        _FILES.write(path, contents)


def load_policy(path: str | os.PathLike[str], skill: int | None = None) -> Policy:
    """Opens a `policy.pt`, the one in a run directory, or a `model.pt` of hindsight-experience-replay, on the CPU.

    `skill` picks one of a DISk run's skills, counted from 0. It never runs code from the file.
    """
    file = Path(path).expanduser()
    if file.is_dir():
        file /= "model.pt" if (file / "model.pt").exists() and not (file / "policy.pt").exists() else "policy.pt"
    if not file.is_file():
        raise BadInput(f"there is no policy at {file}.")
    with her_model.reading_arrays():
        contents = _FILES.load(file)
    if not her_model.is_her_model(contents):
        _FILES.check(file, contents, "mpi-gcrl or by hindsight-experience-replay")
    # Opening a file should not move the caller's random stream.
    with assembling(file), torch.random.fork_rng(devices=[]):
        policy = _from_contents(contents if isinstance(contents, dict) else her_model.as_policy_contents(contents))
    return policy.requires_grad_(False) if skill is None else policy.skill(skill)


def _from_contents(contents: dict[str, Any]) -> Policy:
    sizes, settings = Sizes(**contents["sizes"]), InputSettings(**contents["inputs"])
    low, high = np.zeros((2, sizes.action), np.float32)
    entities = Entities(**contents["entities"]) if contents.get("entities") else None
    flat = Preprocessor if contents.get("reads_goals", True) else ObservationPreprocessor
    inputs = EntityPreprocessor(sizes, settings, low, high, entities) if entities else flat(sizes, settings, low, high)
    encoder = Encoder.from_contents(contents["encoder"]) if contents.get("encoder") else None
    policy = Policy(inputs, factory.from_description(contents["actor"]), contents["origin"], encoder)
    if entities and contents.get("sub_goals"):
        distance, steps = contents["sub_goals"]
        policy.sub_goals = SubGoals(entities, distance, steps, encoder.matcher if encoder else None)
    if contents.get("skills"):
        policy.skills = Library(*contents["skills"])
    policy.load_state_dict(contents["state"])
    return policy
