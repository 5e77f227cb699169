"""Ends a job whose ranks wait for one that never comes."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

STALL_MINUTES = 15.0
_TICK_SECONDS = 0.5


@dataclass
class Waiting:
    """What this rank is doing, and how long it has spent in collectives."""

    phase: str = "start-up"
    seconds: float = 0.0
    since: float | None = None  # when it entered the collective that it is in
    stall_minutes: float = STALL_MINUTES


def watch(waiting: Waiting, end_job: Callable[[str], object]) -> Callable[[], None]:
    """Starts a thread, which runs while MPI blocks the main one. Returns the function that stops it."""
    stopped = threading.Event()

    def tick() -> None:
        watched, ticks = None, 0
        # Ticks are counted, not the clock, so that the time a whole job spends suspended is no stall.
        while ticks * _TICK_SECONDS < 60 * waiting.stall_minutes:
            if stopped.wait(_TICK_SECONDS):
                return
            since = waiting.since
            watched, ticks = since, ticks + 1 if since is not None and since == watched else 0
        end_job(
            f"stalled in the phase '{waiting.phase}': another rank has not answered for {waiting.stall_minutes:g} "
            "minutes. The same command continues from what was last saved."
        )

    def stop() -> None:
        stopped.set()
        thread.join()

    thread = threading.Thread(target=tick, name="watchdog", daemon=True)
    thread.start()
    return stop
