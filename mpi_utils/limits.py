"""The memory and the processor time that this process may use, which can be less than its machine has."""

import math
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def memory_limit(processes: int = 1) -> float:
    """The bytes that each of this many processes on the node may use: by its memory, a cgroup, or `ulimit -v`."""
    shared = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    shared += [int(text) for text in _settings("memory", "memory.max", "memory.limit_in_bytes") if text.isdecimal()]
    own = resource.getrlimit(resource.RLIMIT_AS)[0]
    return min(min(shared) / processes, math.inf if own == resource.RLIM_INFINITY else own)


def cpu_quota() -> float:
    """How many cores' worth of time a cgroup (version 2) allows, as `docker run --cpus` sets it."""
    quotas = [text.split() for text in _settings("cpu", "cpu.max")]
    return min((int(time) / int(period) for time, period in quotas if time.isdecimal()), default=math.inf)


def _settings(controller: str, *files: str) -> Iterator[str]:
    """The contents of these files in this process's cgroup and in all above it."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for folder in (own, *own.parents):
                for file in files:
                    with suppress(OSError):
                        yield (CGROUPS / controllers / folder / file).read_text().strip()
