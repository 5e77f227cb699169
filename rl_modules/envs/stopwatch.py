"""How much of some work is MuJoCo's stepping."""

import time
from collections.abc import Callable
from typing import Any

import mujoco


def physics_share(work: Callable[[], object]) -> float:
    """Timed within the work itself, since the cost of a step depends on its contacts."""
    step, inside = mujoco.mj_step, 0.0

    def timed_step(*arguments: Any, **options: Any) -> None:
        nonlocal inside
        began = time.perf_counter()
        step(*arguments, **options)
        inside += time.perf_counter() - began

    mujoco.mj_step, began = timed_step, time.perf_counter()
    try:
        work()
    finally:
        mujoco.mj_step = step
    return inside / (time.perf_counter() - began)
