"""A trained policy. Needs no MPI, GPU or environment."""

import copy
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from her_modules.episodes import OBSERVATION_KEYS, Sizes
from mpi_utils.errors import BadInput
from mpi_utils.paths import user_path
from offline_data.portable import without_paths
from rl_modules.acting.graph_search import Waypoints
from rl_modules.acting.policy_format import POLICY_FILES, actor_outputs, checked_description, cloned_state
from rl_modules.acting.policy_parts import KINDS, PolicyPart
from rl_modules.acting.skill_library import Library
from rl_modules.acting.sub_goals import SubGoals
from rl_modules.envs import REPEAT
from rl_modules.envs.entities import Entities
from rl_modules.envs.flat_layout import flattened
from rl_modules.envs.goal_columns import GoalColumns, end_to_end
from rl_modules.networks.entity_network import EntityNetwork
from rl_modules.networks.entity_preprocessor import EntityPreprocessor
from rl_modules.networks.families import Actor
from rl_modules.networks.gaussian import mean_and_log_deviation
from rl_modules.networks.observation_preprocessor import ObservationPreprocessor
from rl_modules.networks.preprocessor import Preprocessor
from rl_modules.perception.encoder import Encoder


class Policy(nn.Module):
    """Maps a goal environment's observation to an action within the task's bounds: `action = policy(observation)`.

    The observation is a dict of `observation`, `achieved_goal` and `desired_goal`, each [width] or [rows, width]. The
    action is a numpy array, [action] or [rows, action]. A loaded policy gives it the shape that its task takes.
    A discrete action is a whole number.
    A policy for a task without such a dict takes its task's own observation instead.
    `inputs` standardises the observation for `actor`.
    """

    _on_the_cpu: tuple[Preprocessor, Actor] | None = None

    def __init__(
        self,
        inputs: Preprocessor,
        actor: Actor,
        origin: dict[str, Any] | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        super().__init__()
        self.inputs, self.actor = inputs, actor
        self.origin = origin or {}  # the task, method and package versions it was trained with
        self.action_shape: list[int] | None = None  # where the task takes something other than a vector
        self.encoder = encoder  # of a policy that was trained from pixels
        self.sub_goals: SubGoals | None = None  # of one that works on a part of its goal at a time
        self.skills: Library | None = None  # of one without goals; `inputs` and `actor` are then its latest skill's
        self.waypoints: Waypoints | None = None  # of one that plans its way by graph search

    def forward(self, observation: Mapping[str, ArrayLike] | ArrayLike, noise: np.ndarray | None = None) -> np.ndarray:
        """A stochastic policy given standard normal `noise` [..., action] samples its action."""
        seen = self._checked(observation)
        action = self._act(seen | {"desired_goal": self.waypoints.next_goal(seen)} if self.waypoints else seen, noise)
        if self.first_choice is not None:
            return np.asarray(self.first_choice + action.argmax(-1))[()]
        return action if self.action_shape is None else action.reshape((*action.shape[:-1], *self.action_shape))

    def without_search(self, observation: Mapping[str, ArrayLike], noise: np.ndarray | None = None) -> np.ndarray:
        """The action that the policy would take without its graph search, as a vector."""
        return self._act(self._checked(observation), noise)

    def _checked(self, observation: Mapping[str, ArrayLike] | ArrayLike) -> dict[str, np.ndarray]:
        sizes, layout, columns = self.inputs.sizes, self.origin.get("flat_layout"), self.origin.get("achieved_columns")
        if layout and isinstance(observation, Mapping) and not self._is_flat(observation):
            observation = flattened(layout, observation)
        if (own := self.goal_columns) and not (isinstance(observation, Mapping) and self._is_flat(observation)):
            observation = own.split(end_to_end(own.leaves, observation))
        # A skill reads no goal, so it takes a bare observation too.
        if isinstance(self.inputs, ObservationPreprocessor):
            obs = observation.get("observation", ()) if isinstance(observation, Mapping) else observation
            observation = {"observation": obs} | dict.fromkeys(("achieved_goal", "desired_goal"), np.zeros(sizes.goal))
        if not isinstance(observation, Mapping):
            raise BadInput("this policy reads a dict of 'observation', 'achieved_goal' and 'desired_goal'.")
        parts: dict[str, np.ndarray] = {}
        for key, width in (("observation", sizes.obs), ("achieved_goal", sizes.goal), ("desired_goal", sizes.goal)):
            if key == "achieved_goal" and key not in observation and columns:
                parts[key] = parts["observation"][..., columns]
                continue
            if key not in observation:
                raise BadInput(f"the observation has no '{key}'.")
            part = np.array(observation[key], np.float32)
            if part.shape[-1:] != (width,) and not self._fits_other_count(observation):
                raise BadInput(f"'{key}' has shape {part.shape}, but this policy reads {width} values.")
            parts[key] = part
        return parts

    @torch.inference_mode()
    def _act(self, observation: dict[str, np.ndarray], noise: np.ndarray | None) -> np.ndarray:
        inputs, actor = self._on_the_cpu or (self.inputs, self.actor)
        sizes, device = inputs.sizes, inputs.action_low.device
        outputs = actor(inputs.for_acting(*(torch.from_numpy(part).to(device) for part in observation.values())))
        if self.first_choice is not None:
            return nn.functional.one_hot(outputs.argmax(-1), sizes.action).float().cpu().numpy()
        if noise is not None and outputs.shape[-1] > sizes.action:
            mean, log_deviation = mean_and_log_deviation(outputs)
            outputs = mean.addcmul(log_deviation.exp(), mean.new_tensor(noise))
        return inputs.task_action(outputs[..., : sizes.action].tanh()).cpu().numpy()

    @contextmanager
    def acting_on_the_cpu(self) -> Iterator[None]:
        """Within the block, a policy on a GPU acts through a copy of its present weights, so that no step waits."""
        if not self.inputs.action_low.is_cpu:
            self._on_the_cpu = self._copies_on_the_cpu()
        try:
            yield
        finally:
            self._on_the_cpu = None

    def _copies_on_the_cpu(self) -> tuple[Preprocessor, Actor]:
        return copy.deepcopy(self.inputs).cpu(), copy.deepcopy(self.actor).cpu()

    def reset(self) -> None:
        """Starts an episode. Call it with `env.reset()`, so that a policy with a plan or a memory drops it."""
        for part in self.parts.values():
            part.reset()

    @property
    def parts(self) -> dict[str, PolicyPart]:
        """What its method has added to it, by kind."""
        return {kind: part for kind in KINDS if (part := getattr(self, kind, None)) is not None}

    @property
    def first_choice(self) -> int | None:
        """The number of its task's first action, if the actions are discrete."""
        return self.origin.get("first_choice")

    @property
    def goal_columns(self) -> GoalColumns | None:
        """How it reads its task's own observation, if that is no dict with the two goals."""
        return GoalColumns(**columns) if (columns := self.origin.get("goal_columns")) else None

    @property
    def action_repeat(self) -> int:
        """How many steps of the environment each of its actions must be held for."""
        return int((self.origin.get("env_kwargs") or {}).get(REPEAT, 1))

    @property
    def is_stochastic(self) -> bool:
        """Whether the actor gives a log deviation for each action too, after the means."""
        return actor_outputs(self.inputs, self.actor) > self.inputs.sizes.action

    @property
    def entities(self) -> Entities | None:
        return self.inputs.entities if isinstance(self.inputs, EntityPreprocessor) else None

    def fits(self, sizes: Sizes) -> bool:
        """A network over entities takes any number of them."""
        if self.entities is None or not isinstance(self.actor, EntityNetwork):
            return sizes == self.inputs.sizes
        return sizes.action == self.inputs.sizes.action and self.entities.fits(sizes.obs, sizes.goal)

    def skill(self, number: int) -> "Policy":
        """One frozen skill, on the CPU."""
        if self.skills is None:
            raise BadInput("this policy has no skills: it was trained to reach goals.")
        if not 0 <= number < len(self.skills):
            raise BadInput(f"there is no skill {number}: {len(self.skills)} are finished, and the first is skill 0.")
        inputs, actor = self._copies_on_the_cpu()
        self.skills.thaw(number, inputs, actor)
        skill = Policy(inputs, actor, self.origin)
        skill.action_shape = self.action_shape
        return skill.requires_grad_(False)

    def each_skill(self) -> list["Policy"]:
        return [self.skill(number) for number in range(len(self.skills or ()))]

    def _is_flat(self, observation: Mapping[str, Any]) -> bool:
        """Whether it is in the form that rollouts give, and not in that of a task which had to be flattened."""
        widths = {key: self.inputs.sizes.of(name) for name, key in OBSERVATION_KEYS.items()}
        return observation.keys() == widths.keys() and all(
            isinstance(observation[key], np.ndarray | list) and np.shape(observation[key])[-1:] == (width,)
            for key, width in widths.items()
        )

    def _fits_other_count(self, observation: Mapping[str, ArrayLike]) -> bool:
        obs, goal = (np.shape(observation.get(key, ()))[-1:] for key in ("observation", "desired_goal"))
        return bool(obs and goal and self.entities) and self.fits(Sizes(obs[0], goal[0], self.inputs.sizes.action))

    def take_bounds_if_unknown(self, low: np.ndarray, high: np.ndarray) -> None:
        """A file from another trainer may not record its task's action bounds."""
        if self.origin.get("bounds_from_task"):
            self.inputs.action_low.copy_(torch.from_numpy(low))
            self.inputs.action_high.copy_(torch.from_numpy(high))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the self-contained file that `load_policy` opens."""
        contents = checked_description(self.inputs, self.actor) | {
            "origin": without_paths(self.origin),
            "parts": {kind: part.describe() for kind, part in self.parts.items()},
            "encoder": self.encoder and self.encoder.contents(),
            "state": cloned_state(self),
        }
        POLICY_FILES.write(user_path(path), contents)
