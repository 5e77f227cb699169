"""Requests to pause: a signal, a file or the clock. Handlers only set a flag, which ranks agree on between cycles."""

import math
import os
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

from mpi_utils.errors import Paused
from mpi_utils.watchdog import TaskClock

if TYPE_CHECKING:
    from mpi_utils.group import Group

# Names a file that asks for a pause by existing. Launchers differ in which signals they pass on; this needs none.
FILE_VARIABLE = "MPI_GCRL_PAUSE_FILE"
_PARENT_VARIABLE = "MPI_GCRL_PARENT"  # the node and the process that relay signals, and whose end is a request too
STARTED = time.perf_counter()

_SIGNALS = (signal.SIGTERM, signal.SIGUSR1, signal.SIGINT)
_CAUSES = (
    *(number.name for number in _SIGNALS),
    "the scheduler's warning",
    "the end of the command that began it",
    "--max-minutes",
)
_SECONDS_TO_EXIT = 3.0
# Episodes that have gone on for this long since the last check are given up, when it is time to pause.
_SLOW_SECONDS = 10.0
_received: list[str] = []


def catch_signals() -> None:
    def note(number: int, frame: FrameType | None) -> None:
        name = signal.Signals(number).name
        if number == signal.SIGINT and name in _received:
            raise KeyboardInterrupt  # a second Ctrl-C does not wait
        _received.append(name)

    for number in _SIGNALS:
        signal.signal(number, note)


@contextmanager
def relaying(*signals: signal.Signals) -> Iterator[tuple[dict[str, str], set[int]]]:
    """Passes these signals on to child commands as a request to pause.

    Yields the variables that the children need, and the signals received so far.
    """
    received: set[int] = set()
    with tempfile.TemporaryDirectory(prefix="mpi-gcrl-") as folder:
        request = Path(folder) / "pause"

        def ask_to_pause(number: int, frame: FrameType | None) -> None:
            received.add(number)
            request.touch()

        for number in signals:
            signal.signal(number, ask_to_pause)
        yield {FILE_VARIABLE: str(request), _PARENT_VARIABLE: f"{os.uname().nodename} {os.getpid()}"}, received


def _is_orphaned() -> bool:
    node, _, process = os.environ.get(_PARENT_VARIABLE, "").rpartition(" ")
    return node == os.uname().nodename and not os.path.exists(f"/proc/{process}")


class Pause:
    """Tells all ranks when to pause. The minutes count from `started`, by default the start of the process."""

    def __init__(self, world: "Group", max_minutes: float | None = None, started: float | None = None) -> None:
        self.started = STARTED if started is None else started
        self._world, self._limit = world, 60 * max_minutes if max_minutes else float("inf")
        self.interrupts = False  # whether the work calls `interrupt` between the task's steps
        self.start_timing()
        world.waiting.should_pause = self._is_overdue

    def start_timing(self, longest_gap: float = 0.0) -> None:
        """Forgets start-up, which says nothing of how long the work between two checks takes."""
        self._last_check, self.longest_gap = time.perf_counter(), longest_gap
        self._longest_own_gap, self._elsewhere = 0.0, self._seconds_elsewhere()

    def minutes_left(self) -> float | None:
        """For a part of the work that keeps its own time. None if there is no limit."""
        left = self._limit - (time.perf_counter() - self.started)
        return None if math.isinf(left) else max(left / 60, 1e-3)

    def lap(self) -> None:
        now, elsewhere = time.perf_counter(), self._seconds_elsewhere()
        self._longest_own_gap = max(self._longest_own_gap, now - self._last_check - (elsewhere - self._elsewhere))
        self.longest_gap, self._last_check = max(self.longest_gap, now - self._last_check), now
        self._elsewhere = elsewhere

    def is_near(self) -> bool:
        """Whether the next piece of work might not fit, if it were twice as slow as any so far."""
        return self._seconds_left() < 2 * self.longest_gap

    def interrupt(self) -> None:
        """Raises Paused on this rank if slow episodes would outlast the time limit, or hold up a signal."""
        if time.perf_counter() - self._last_check > _SLOW_SECONDS and self._is_overdue():
            raise Paused(
                f"by {_received[0] if _received else '--max-minutes'} in the middle of slow episodes. The same command "
                "continues from what was last saved, and needs enough time for one cycle and its evaluation."
            )

    def _is_overdue(self) -> bool:
        return bool(_received) or self._seconds_left() < 0

    def _seconds_left(self) -> float:
        return self._limit - (time.perf_counter() - self.started) - _SECONDS_TO_EXIT

    def _seconds_elsewhere(self) -> float:
        return TaskClock.seconds + self._world.waiting.seconds

    def cause(self) -> str | None:
        """Why all ranks should pause now, if any has a reason. A collective."""
        return self.vote()[0]

    def vote(self, *also: bool) -> tuple[str | None, list[bool]]:
        """The `cause`, and from the same collective whether any rank holds each of `also` to be true."""
        import numpy as np  # not before the thread caps are set

        self.lap()
        # Slow episodes need no room kept for them where they can be interrupted.
        has_room = self.interrupts and self._seconds_left() > 2 * self._longest_own_gap + _SLOW_SECONDS
        out_of_time = self.is_near() and not has_room
        warned = self._world.is_root and os.path.exists(os.environ.get(FILE_VARIABLE, ""))
        votes = np.array(
            [*(number.name in _received for number in _SIGNALS), warned, _is_orphaned(), out_of_time, *also], np.int64
        )
        self._world.sum_(votes)
        cause = next((cause for cause, vote in zip(_CAUSES, votes, strict=False) if vote), None)
        return cause, (votes[len(_CAUSES) :] > 0).tolist()
