"""Episodes of any length, as flat arrays."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

COLUMNS = ("obs", "achieved", "goal", "action")
# What a goal environment's observation calls the columns.
OBSERVATION_KEYS = {"obs": "observation", "achieved": "achieved_goal", "goal": "desired_goal"}
# What step() paid beyond compute_reward, what compute_reward gave, and 1 for a success. NaN where it is not known.
# In a task without a goal, the second holds all that step() paid.
OUTCOME = EXTRA_REWARD, GOAL_REWARD, SUCCEEDED = range(3)
_EPISODES_PER_CHUNK = 200


@dataclass(frozen=True)
class Sizes:
    obs: int
    goal: int
    action: int

    def __str__(self) -> str:
        return f"observations of {self.obs}, goals of {self.goal} and actions of {self.action}"

    @property
    def columns(self) -> dict[str, int]:
        return {"obs": self.obs, "achieved": self.goal, "goal": self.goal, "action": self.action}

    @property
    def stored(self) -> dict[str, int]:
        """The columns of a dataset. Without a goal, rewards cannot be computed again, and so are stored too."""
        return self.columns | ({} if self.goal else {"outcome": len(OUTCOME)})

    def of(self, column: str) -> int:
        return self.columns[column]


@dataclass(frozen=True)
class Episodes:
    """Raw float32 rows, and an index of where each episode lies in them.

    An episode of L steps takes L + 1 consecutive rows. Row t holds what the agent saw before step t and the action
    it took; the last row holds the final observation and a zero action. Rows outside the index belong to no
    episode, so a subset, a ring buffer and a memory-mapped file are all of this one type.
    """

    obs: np.ndarray  # [rows, obs]
    achieved: np.ndarray  # [rows, goal]
    goal: np.ndarray  # [rows, goal]
    action: np.ndarray  # [rows, action]
    starts: np.ndarray  # [episodes] first row
    lengths: np.ndarray  # [episodes] steps
    terminated: np.ndarray  # [episodes] True if the task ended it, False if a time limit did
    dropped: int = 0  # earlier episodes that a buffer no longer holds, so the number of the first
    info: np.ndarray | None = None  # [rows, width] what each step's reward read besides the goals, if anything
    outcome: np.ndarray | None = None  # [rows, 3] each step's reward, in the columns of OUTCOME, where it is stored
    demonstrated: np.ndarray | None = None  # [rows, 1] 1 where the action is an example to follow, and otherwise 0

    @classmethod
    def packed(cls, columns: dict[str, np.ndarray], lengths: np.ndarray, terminated: np.ndarray) -> "Episodes":
        """Episodes that fill their rows in order, without gaps."""
        lengths = np.asarray(lengths, np.int64)
        starts = np.cumsum(lengths + 1) - (lengths + 1)
        return cls(**columns, starts=starts, lengths=lengths, terminated=np.asarray(terminated, bool), dropped=0)

    @classmethod
    def from_file(cls, arrays: Mapping[str, np.ndarray]) -> "Episodes":
        """Packed episodes from the arrays of an npz: their columns, `lengths` and `terminated`."""
        columns = dict(arrays)
        lengths, terminated = columns.pop("lengths"), columns.pop("terminated")
        return cls.packed(columns, lengths, terminated)

    @classmethod
    def join(cls, parts: Sequence["Episodes"]) -> "Episodes":
        rows = [part.rows() for part in parts]
        columns = {
            name: np.concatenate([getattr(part, name)[own] for part, own in zip(parts, rows, strict=True)])
            for name in parts[0].columns
        }
        lengths = np.concatenate([part.lengths for part in parts])
        return cls.packed(columns, lengths, np.concatenate([part.terminated for part in parts]))

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def columns(self) -> tuple[str, ...]:
        return (*COLUMNS, *(name for name in ("info", "outcome", "demonstrated") if getattr(self, name) is not None))

    @property
    def reward(self) -> np.ndarray:
        """[rows] what each step paid under its own goal. NaN where that is not known."""
        if self.outcome is None:
            return np.full(len(self.obs), np.nan, np.float32)
        return np.asarray(self.outcome[:, EXTRA_REWARD] + self.outcome[:, GOAL_REWARD])

    @property
    def steps(self) -> int:
        return int(self.lengths.sum())

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.obs.shape[1], self.goal.shape[1], self.action.shape[1])

    def select(self, which: np.ndarray | slice) -> "Episodes":
        """Some of the episodes, sharing these rows."""
        return replace(self, starts=self.starts[which], lengths=self.lengths[which], terminated=self.terminated[which])

    def chunks(self, which: range | None = None) -> Iterator[tuple[int, "Episodes"]]:
        """Consecutive episodes in small groups, each with its first number, so that a dataset is never copied whole."""
        which = range(len(self)) if which is None else which
        for first in which[::_EPISODES_PER_CHUNK]:
            yield first, self.select(slice(first, min(first + _EPISODES_PER_CHUNK, which.stop)))

    def rows(self) -> np.ndarray:
        """The index of every row that belongs to an episode, in episode order."""
        return self._first_rows(self.lengths + 1)

    def step_rows(self) -> np.ndarray:
        """The same without each episode's last row, from which no step was taken."""
        return self._first_rows(self.lengths)

    def _first_rows(self, counts: np.ndarray) -> np.ndarray:
        return np.arange(counts.sum()) + np.repeat(self.starts - (np.cumsum(counts) - counts), counts)

    def span(self, episode: int) -> slice:
        start = int(self.starts[episode])
        return slice(start, start + int(self.lengths[episode]) + 1)

    def since(self, number: int) -> "Episodes":
        """A buffer's episodes from this number on."""
        return self.select(slice(max(number - self.dropped, 0), None))

    def checksum(self, part: int, parts: int) -> int:
        """One part's term of a sum over all values. The sum is the same for any number of parts."""
        total, names = 0, self.sizes.stored
        for first, chunk in islice(self.chunks(), part, None, parts):
            rows = chunk.rows()
            arrays = (chunk.lengths, chunk.terminated, *(getattr(chunk, name).take(rows, 0) for name in names))
            total += sum(zlib.crc32(array.tobytes(), first) for array in arrays)
        return total

    def aimed_at_their_ends(self) -> "Episodes":
        """The same, where each one's goal is the achieved goal that it ended with."""
        goal = np.zeros_like(self.achieved)
        goal[self.rows()] = np.repeat(self.achieved[self.starts + self.lengths], self.lengths + 1, 0)
        return replace(self, goal=goal)

    def displacement(self) -> np.ndarray:
        """How far each episode carried the achieved goal from where it began."""
        return np.linalg.norm(self.achieved[self.starts + self.lengths] - self.achieved[self.starts], axis=1)
