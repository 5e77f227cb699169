"""How a flat observation and a flat goal divide into entities."""

from dataclasses import dataclass
from typing import Any

# In a row that has a position, it comes first.
POSITION = slice(0, 2)


@dataclass(frozen=True)
class Entities:
    """An observation is [views, rows, features], flattened, and a row counts if its last feature exceeds 0.5.

    A goal begins with the same, less the `agents` first rows of each view. Any further columns are the reward's alone.
    The number of rows is left open, so one policy serves any number of objects.
    """

    features: int
    views: int = 1
    agents: int = 0

    def goal_width(self, obs_width: int) -> int:
        return obs_width - self.views * self.agents * self.features

    def fits(self, obs_width: int, goal_width: int) -> bool:
        return obs_width % (self.views * self.features) == 0 and 0 < self.goal_width(obs_width) <= goal_width

    def rows(self, flat: Any) -> Any:
        """[..., views, rows, features] of an array or a tensor."""
        return flat.reshape(*flat.shape[:-1], self.views, flat.shape[-1] // (self.views * self.features), self.features)

    def goal_rows(self, goal: Any, obs_width: int) -> Any:
        return self.rows(goal[..., : self.goal_width(obs_width)])


def present(rows: Any) -> Any:
    return rows[..., -1] > 0.5
