"""What any work that goes in cycles has, so that one trainer can save, pause and resume it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from torch import Tensor

from her_modules.replay_buffer import ReplayBuffer
from mpi_utils.group import Group

PHASES = ("collect", "learn", "evaluate", "save", "wait")


@dataclass
class Progress:
    """Totals over ranks. Every random draw follows from these counts, so there is no generator to save."""

    epoch: int = 0
    cycles: int = 0
    episodes: int = 0
    env_steps: int = 0
    updates: int = 0
    job_cycles: dict[str, int] = field(default_factory=dict)  # by name, so that a later stage draws new batches
    losses: dict[str, list[float]] = field(default_factory=dict)  # of this epoch's cycles
    played: dict[str, float] = field(default_factory=dict)  # sums over this epoch's training episodes
    scored: dict[str, list[Any]] = field(default_factory=dict)  # on a robot, the scores of each of those
    extra_rewards: dict[str, float] = field(default_factory=dict)  # sums over the whole run's
    cut: dict[str, Any] = field(default_factory=dict)  # the fields of a Cut, once one is watched
    symmetries: dict[str, Any] = field(default_factory=dict)  # what the latest look for them found
    contacts: dict[str, Any] = field(default_factory=dict)  # the same for the hand and its touches


class Saveable(Protocol):
    """The state that a checkpoint holds besides the progress. `Plan` documents each part."""

    @property
    def data_checksum(self) -> int: ...

    @property
    def grows(self) -> Sequence[str]: ...

    @property
    def cycles(self) -> int: ...

    def position(self, cycles: int) -> list[int]: ...

    def buffers(self) -> list[ReplayBuffer]: ...

    def acting_tensors(self) -> dict[str, Tensor]: ...

    def learning_tensors(self) -> dict[str, Tensor]: ...

    def owners_of_python_state(self) -> dict[str, object]: ...


class Cycles:
    """Work that can be saved after any cycle: the training loop, or an encoder's pretraining."""

    plan: Saveable
    halted_by: str | None = None  # why the work cannot go on in this launch, once `run` has yielded

    def __init__(self, world: Group) -> None:
        self.world, self.progress = world, Progress()
        self.seconds = dict.fromkeys(PHASES, 0.0)  # this rank's, with its waiting taken out of the others

    def run(self) -> Iterator[dict[str, float] | None]:
        """Goes on from `progress`, and yields after every cycle: None, or at an epoch's end its metrics."""
        raise NotImplementedError

    def publish(self) -> None:
        """Sends the ranks that do not learn whatever they need of the learners' weights."""

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        waiting = self.world.waiting
        began, waited_before, waiting.phase = time.perf_counter(), waiting.seconds, name
        yield
        waited, waiting.phase = waiting.seconds - waited_before, f"after {name}"
        self.seconds[name] += time.perf_counter() - began - waited
        self.seconds["wait"] += waited
