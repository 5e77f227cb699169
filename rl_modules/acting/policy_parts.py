"""What a method can add to a policy besides its actor, and how a policy file finds those parts again."""

import importlib
import pkgutil
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from torch import Tensor, nn

from mpi_utils.errors import BadInput

if TYPE_CHECKING:
    from rl_modules.acting.policy import Policy

_METHODS = "rl_modules.methods"
KINDS: dict[str, type["PolicyPart"]] = {}


class PolicyPart:
    """Something that is saved with a policy, and stands in the policy's attribute named `kind`.

    A subclass names its kind, as in `class Plan(PolicyPart, kind="plan")`. If it is an nn.Module, its tensors are saved
    with the policy's. A method's folder imports its parts in `__init__.py`, where loading a policy finds them.
    """

    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        if kind:
            KINDS[kind] = cls

    def describe(self) -> Any:
        """The plain values that `from_description` needs."""
        raise NotImplementedError

    @classmethod
    def from_description(cls, described: Any, policy: "Policy") -> "PolicyPart":
        raise NotImplementedError

    def reset(self) -> None:
        """Forgets the episode so far, if the part keeps anything of it."""


class SkillSet(Protocol):
    """The part `skills`: several policies without goals, each a set of weights for one preprocessor and actor."""

    test_steps: int  # of an episode that scores a skill
    world: Tensor  # of a changing task, the one that the latest skill learned in

    def __len__(self) -> int: ...

    def thaw(self, skill: int, *parts: nn.Module) -> None:
        """Writes the skill's weights into these modules."""


class GoalGuide(Protocol):
    """The part `sub_goals`: breaks a goal into easier ones, for an actor that cannot serve it whole."""

    def cycling(self) -> Callable[[dict[str, np.ndarray], Sequence[Hashable]], np.ndarray]:
        """A function from a batch of observations, and a key for each one's episode, to sub-goals [rows, goal]."""

    def held_for(self, steps: int) -> "GoalGuide":
        """The same, but keeping to each sub-goal for this many steps."""


def part_of_kind(kind: str) -> type[PolicyPart]:
    if kind not in KINDS:
        for found in pkgutil.iter_modules(importlib.import_module(_METHODS).__path__):
            if found.ispkg:
                importlib.import_module(f"{_METHODS}.{found.name}")
    if kind not in KINDS:
        raise BadInput(f"the policy has a part of the kind '{kind}'. Import the module that defines it first.")
    return KINDS[kind]
