"""Requests to pause: a signal, a file or the clock. Handlers only set a flag, which ranks agree on between cycles."""

import math
import os
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

from mpi_utils.errors import Failure, Paused
from mpi_utils.watchdog import TaskClock

if TYPE_CHECKING:
    from mpi_utils.group import Group

# Names a file that asks for a pause by existing. Launchers differ in which signals they pass on; this needs none.
FILE_VARIABLE = "MPI_GCRL_PAUSE_FILE"
_PARENT_VARIABLE = "MPI_GCRL_PARENT"  # the node and the process that relay signals, and whose end is a request too
STARTED = time.perf_counter()

_SIGNALS = (signal.SIGTERM, signal.SIGUSR1, signal.SIGINT)
_WARNING, _REQUEST, _ORPHANED, _CLOCK = (
    "the scheduler's warning",  # also what the pause file then holds
    "request",
    "the end of the command that began it",
    "--max-minutes",
)
_CAUSES = (*(number.name for number in _SIGNALS), _WARNING, _REQUEST, _ORPHANED, _CLOCK)
_TIME_LIMITS = (_WARNING, _CLOCK)  # the next launch will meet these again
_SECONDS_TO_EXIT = 3.0
# Episodes that have gone on for this long since the last check are given up, when it is time to pause.
_SLOW_SECONDS = 10.0
_SECONDS_BETWEEN_LOOKS = 1.0  # for the pause file, which may lie on a network file system
_received: list[str] = []


class NothingSaved(Failure):
    """A launch met its time limit before it could save any work, so the next one would get no further."""


class _OutOfTime(Paused):
    """A time limit interrupted slow work. Its type tells the cause to the ranks that it is passed to."""


def catch_signals() -> None:
    def note(number: int, frame: FrameType | None) -> None:
        name = signal.Signals(number).name
        if number == signal.SIGINT and name in _received:
            raise KeyboardInterrupt  # a second Ctrl-C does not wait
        _received.append(name)

    for number in _SIGNALS:
        signal.signal(number, note)


def received_signal() -> str | None:
    """The name of the first that asked this process to pause."""
    return _received[0] if _received else None


@contextmanager
def relaying(
    *signals: signal.Signals, warning: signal.Signals | None = None, shared_folder: Path | None = None
) -> Iterator[tuple[dict[str, str], set[int]]]:
    """Passes these signals on to child commands as a request to pause.

    Yields the variables that the children need, and the signals received so far.

    Args:
        signals: The signals to pass on.
        warning: The one of them by which a scheduler announces its time limit.
        shared_folder: For children on other nodes, a folder that they all see. The request is put there.
    """
    received: set[int] = set()
    with tempfile.TemporaryDirectory(prefix=".mpi-gcrl-", dir=shared_folder, ignore_cleanup_errors=True) as folder:
        request = Path(folder).absolute() / "pause"
        # Both are written now, since a rename needs no room on a disk that has filled up meanwhile.
        (as_warning := request.with_name("warning")).write_text(_WARNING)
        (as_request := request.with_name("request")).touch()

        def ask_to_pause(number: int, frame: FrameType | None) -> None:
            received.add(number)
            with suppress(FileNotFoundError):  # the same was asked before
                (as_warning if number == warning else as_request).replace(request)

        for number in signals:
            signal.signal(number, ask_to_pause)
        yield {FILE_VARIABLE: str(request), _PARENT_VARIABLE: f"{os.uname().nodename} {os.getpid()}"}, received


def _asked_by_file() -> str | None:
    """The cause that the pause file stands for, if the file exists."""
    if not os.path.exists(path := os.environ.get(FILE_VARIABLE, "")):
        return None
    with suppress(OSError):
        if Path(path).read_bytes() == _WARNING.encode():
            return _WARNING
    return _REQUEST


def _is_orphaned() -> bool:
    node, _, process = os.environ.get(_PARENT_VARIABLE, "").rpartition(" ")
    return node == os.uname().nodename and not os.path.exists(f"/proc/{process}")


class Pause:
    """Tells all ranks when to pause. The minutes count from `started`, by default the start of the process."""

    _last_saved = -math.inf  # shared, since one launch may also generate data and train an expert

    def __init__(self, world: "Group", max_minutes: float | None = None, started: float | None = None) -> None:
        self.started = STARTED if started is None else started
        self._world, self._limit = world, 60 * max_minutes if max_minutes else float("inf")
        self.interrupts = False  # whether the work calls `interrupt` between the task's steps
        self._voted: str | None = None  # the cause that the ranks last agreed on
        self._asked: str | None = None  # the cause that this rank found at its last look outside the process
        self._last_look = -math.inf
        self.start_timing()
        world.waiting.should_pause = lambda: self._own_cause() is not None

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
        """Raises Paused on this rank if slow work would outlast the time limit, or hold up a request to pause."""
        if time.perf_counter() - self._last_check > _SLOW_SECONDS and (cause := self._own_cause()):
            raise (_OutOfTime if cause in _TIME_LIMITS else Paused)(
                f"by {cause} in the middle of slow episodes or updates. The same command continues from what was "
                "last saved."
            )

    def note_saved(self) -> None:
        """Records that work was saved which the next launch need not repeat. Every rank calls it."""
        Pause._last_saved = time.perf_counter()

    def has_saved(self) -> bool:
        return Pause._last_saved >= self.started

    def require_progress(self, paused: Paused) -> None:
        """Raises NothingSaved if a time limit caused this pause before any work was saved."""
        if (isinstance(paused, _OutOfTime) or self._voted in _TIME_LIMITS) and not self.has_saved():
            raise NothingSaved(
                f"the time limit came after {time.perf_counter() - self.started:.0f} s, in the phase "
                f"'{self._world.waiting.phase}', before this launch could save anything. The same command would get no "
                "further. Allow more time (--max-minutes, or sbatch's --time), or use more ranks: a launch must hold "
                "its start-up, one cycle and one evaluation."
            ) from paused

    def _own_cause(self) -> str | None:
        """Why the run should have paused by now, as far as this rank can tell without the others."""
        if name := received_signal():
            return name
        if not self._asked and time.perf_counter() - self._last_look > _SECONDS_BETWEEN_LOOKS:
            self._asked = _asked_by_file() or (_ORPHANED if _is_orphaned() else None)
            self._last_look = time.perf_counter()
        return self._asked or (_CLOCK if self._seconds_left() < 0 else None)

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
        own = {*_received, _asked_by_file() if self._world.is_root else None}
        own |= {_ORPHANED if _is_orphaned() else None, _CLOCK if out_of_time else None}
        votes = np.array([*(cause in own for cause in _CAUSES), *also], np.int64)
        self._world.sum_(votes)
        self._voted = next((cause for cause, vote in zip(_CAUSES, votes, strict=False) if vote), None)
        return self._voted, (votes[len(_CAUSES) :] > 0).tolist()
