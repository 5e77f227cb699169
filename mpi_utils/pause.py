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

if TYPE_CHECKING:
    from mpi_utils.group import Group

# Names a file that asks for a pause by existing. Launchers differ in which signals they pass on; this needs none.
FILE_VARIABLE = "MPI_GCRL_PAUSE_FILE"
STARTED = time.perf_counter()

_SIGNALS = (signal.SIGTERM, signal.SIGUSR1, signal.SIGINT)
_CAUSES = (*(number.name for number in _SIGNALS), "the scheduler's warning", "--max-minutes")
_SECONDS_TO_EXIT = 3.0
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
        yield {FILE_VARIABLE: str(request)}, received


class Pause:
    """Tells all ranks when to pause. The minutes count from `started`, by default the start of the process."""

    def __init__(self, world: "Group", max_minutes: float | None = None, started: float | None = None) -> None:
        self.started = STARTED if started is None else started
        self._world, self._limit = world, 60 * max_minutes if max_minutes else float("inf")
        self.start_timing()

    def start_timing(self, longest_gap: float = 0.0) -> None:
        """Forgets start-up, which says nothing of how long the work between two checks takes."""
        self._last_check, self.longest_gap = time.perf_counter(), longest_gap

    def minutes_left(self) -> float | None:
        """For a part of the work that keeps its own time. None if there is no limit."""
        left = self._limit - (time.perf_counter() - self.started)
        return None if math.isinf(left) else max(left / 60, 1e-3)

    def lap(self) -> None:
        now = time.perf_counter()
        self.longest_gap, self._last_check = max(self.longest_gap, now - self._last_check), now

    def cause(self) -> str | None:
        """Why all ranks should pause now, if any has a reason. A collective."""
        import numpy as np  # not before the thread caps are set

        self.lap()
        # Room for one more piece of work, even one twice as slow as any so far.
        out_of_time = self._last_check - self.started + 2 * self.longest_gap + _SECONDS_TO_EXIT > self._limit
        warned = self._world.is_root and os.path.exists(os.environ.get(FILE_VARIABLE, ""))
        votes = np.array([*(number.name in _received for number in _SIGNALS), warned, out_of_time], np.int64)
        self._world.sum_(votes)
        return next((cause for cause, vote in zip(_CAUSES, votes, strict=True) if vote), None)
