"""Which columns of a task's own observation are its goals, and which the networks read. It needs no simulator."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from mpi_utils.errors import BadInput
from rl_modules.envs.flat_layout import FlatLayout, Leaf, flattened, width_of

ZERO = "zero"  # as a desired goal
BARE = "observation"  # the key of an observation that is no dict
# Lists of columns of one length, whose values are added up. With none, the sum is zero.
Terms = list[list[int]]


@dataclass(frozen=True)
class GoalColumns:
    """Columns are counted in the observation's `leaves`, laid end to end.

    Attributes:
        kept: Those that the networks read as the state.
    """

    leaves: list[Leaf]
    kept: list[int]
    achieved: Terms
    desired: Terms

    @classmethod
    def of_layout(cls, layout: FlatLayout) -> "GoalColumns":
        """For a task whose observation is a dict with the two goals."""
        ends = np.cumsum([0, *(sum(map(width_of, leaves)) for leaves in layout.values())])
        kept, achieved, desired = (list(range(*span)) for span in pairwise(ends))
        return cls([leaf for leaves in layout.values() for leaf in leaves], kept, [achieved], [desired])

    def split(self, flat: Any) -> dict[str, Any]:
        """A goal task's observation, from rows [..., columns] of numpy or torch."""
        achieved = total(flat, self.achieved)
        desired = total(flat, self.desired) if self.desired else achieved - achieved
        return {"observation": flat[..., self.kept], "achieved_goal": achieved, "desired_goal": desired}


def total(flat: Any, terms: Terms) -> Any:
    return sum(flat[..., columns] for columns in terms)


def end_to_end(leaves: list[Leaf], observation: Any) -> np.ndarray:
    """The task's own observation, or a batch of them, as rows [..., columns]."""
    return flattened({BARE: leaves}, observation if isinstance(observation, Mapping) else {BARE: observation})[BARE]


def spans(leaves: Sequence[Leaf]) -> dict[str, range]:
    """The columns of each leaf, by its name. A nested one is named like `arm/position`."""
    ends = np.cumsum([0, *map(width_of, leaves)]).tolist()
    return {"/".join(map(str, path)): range(*ends[at : at + 2]) for at, (path, _, _) in enumerate(leaves)}


def terms_of(written: str, leaves: Sequence[Leaf], what: str, whose: str = "The task") -> Terms:
    """From text such as `4:7`, `4,5,6`, `KEY`, `KEY:4:7`, or several of those joined by `+`.

    `what` and `whose` are for messages.
    """
    named = spans(leaves)
    try:
        terms = [_columns(term.strip(), named) for term in ([written] if written in named else written.split("+"))]
    except ValueError as error:
        held = ", ".join(f"{name} ({len(columns)} columns)" for name, columns in named.items())
        raise BadInput(f"cannot read '{written}' as the {what}: {error}. {whose} has {held}.") from error
    if len({len(columns) for columns in terms}) > 1:
        raise BadInput(f"the parts of the {what} '{written}' are added up, so each needs as many columns.")
    return terms


def _columns(term: str, named: dict[str, range]) -> list[int]:
    key = next((name for name in sorted(named, key=len, reverse=True) if f"{term}:".startswith(f"{name}:")), None)
    if key is not None:
        return list(named[key] if term == key else _numbered(term[len(key) + 1 :], named[key]))
    if len(named) > 1:
        raise ValueError("it must begin with a key of the observation, as in KEY or KEY:4:7")
    return list(_numbered(term, *named.values()))


def _numbered(written: str, columns: range) -> Iterator[int]:
    for part in written.replace(" ", "").split(","):
        if not re.fullmatch(r"-?\d+|(-?\d+)?:(-?\d+)?", part):
            raise ValueError("columns are written like 4:7 or 4,5,6")
        ends = [int(end) if end else None for end in part.split(":")]
        chosen = columns[slice(*ends)] if len(ends) == 2 else columns[ends[0] :][:1]
        if not chosen or any(abs(end or 0) > len(columns) for end in ends):
            raise ValueError(f"{part} is empty or goes beyond the {len(columns)} columns, which count from 0")
        yield from chosen
