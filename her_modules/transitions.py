"""A batch of sampled transitions, of which only the fields that someone reads need be gathered."""

from typing import Any, NamedTuple, NoReturn, cast

import torch
from torch import Tensor
from torch.utils import _pytree as pytree


class Transitions(NamedTuple):
    """Raw values after relabelling, one row per transition. Observations are [rows, obs] and goals [rows, goal]."""

    obs: Tensor
    achieved: Tensor
    goal: Tensor
    action: Tensor  # [rows, action], within the task's bounds
    next_obs: Tensor
    next_achieved: Tensor
    next_goal: Tensor  # differs from `goal` only where the task moved it
    first_obs: Tensor  # at the start of the episode
    first_achieved: Tensor
    other_goal: Tensor  # achieved in an unrelated transition
    terminated: Tensor  # [rows] under the original goal
    goal_offset: Tensor  # [rows] steps from `next_achieved` to a relabelled goal; 0 if not relabelled
    own_goal: Tensor = torch.empty(0)  # the original goal
    info: Tensor = torch.empty(0)  # [rows, width] what the step's reward read besides the goals
    in_future: Tensor = torch.empty(0)  # [rows] whether the goal is one that this step or a later one achieved
    outcome: Tensor = torch.empty(0)  # [rows, 3] under the original goal, in the columns of episodes.OUTCOME
    demonstrated: Tensor = torch.empty(0)  # [rows] whether the action is an example to follow
    ended_in_success: Tensor = torch.empty(0)  # [rows] whether its episode is known to have, under the original goal

    def to(self, device: torch.device | str) -> "Transitions":
        return Transitions(*(field.to(device) if isinstance(field, Tensor) else field for field in self))


ALL_FIELDS = frozenset(Transitions._fields)


class Ungathered:
    """Stands in Transitions for a field that nobody asked for. Any use of it says how to ask."""

    def __init__(self, name: str) -> None:
        self.name = name

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise ValueError(
            f"the transitions' field '{self.name}' was not gathered. Add it to the reader's `reads_fields`."
        )

    __getitem__ = __len__ = __neg__ = __add__ = __sub__ = __mul__ = __truediv__ = __gt__ = __lt__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self._refuse()

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> NoReturn:
        next(leaf for leaf in pytree.tree_leaves((args, kwargs)) if isinstance(leaf, cls))._refuse()


def fields_read_by(reader: object, method: str) -> frozenset[str]:
    """The `reads_fields` that a learner or a reward declares, or all if its `method` was overridden since they were."""
    for each in type(reader).__mro__:
        if "reads_fields" in vars(each) or "reads_fields" in getattr(reader, "__dict__", ()):
            declared = frozenset(cast(Any, reader).reads_fields)
            if unknown := declared - ALL_FIELDS:
                raise ValueError(
                    f"{type(reader).__name__}.reads_fields names '{min(unknown)}', which Transitions does not have."
                )
            return declared
        if method in vars(each):
            break
    return ALL_FIELDS
