"""One cycle of `--preset large` on the ranks that mpirun gives it, as JSON. Run it on an idle machine.

On HandReach it counts each rank's work and traffic. On a task whose step sleeps it takes the time, which more ranks
shorten even where they share their cores.
"""

import gc
import json
import math
import tempfile
import time
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

from launch.cli import entry

if TYPE_CHECKING:
    from mpi_utils.world import World

_STEP_SECONDS = 0.02
# The second cycle is measured. A third follows, so that no evaluation or checkpoint falls in it.
_SHORT = {"preset": "large", "n_cycles": 3, "warmup_episodes": 64, "symmetry": False, "do_nothing": False}
_SHORT |= {"device": "cpu", "quiet": True, "save_minutes": 1000}


class _MeasuredError(Exception):
    """Ends a run whose second cycle is over."""


def second_cycle(world: "World", values: dict[str, Any], step_seconds: float = 0) -> Counter[str]:
    """This rank's totals. Its processor time leaves out collectives, in which a waiting rank polls."""
    from mpi_utils.group import Group
    from rl_modules.run.resolve import resolve_run
    from rl_modules.run.trainer import Trainer

    totals: Counter[str] = Counter()
    collective = Group._collective

    def counted(group: Group, blocking: Any, started: Any, *buffers: Any) -> None:
        began = time.process_time()
        collective(group, blocking, started, *buffers)
        arrays = (buffer[0] if isinstance(buffer, tuple) else buffer for buffer in buffers)
        totals["bytes"] += sum(getattr(array, "nbytes", 0) for array in arrays)
        totals["collectives"] += 1
        totals["cpu_seconds"] -= time.process_time() - began

    def after_cycle() -> None:
        cycles, clocks = trainer.loop.progress.cycles, {"cpu_seconds": time.process_time(), "seconds": time.time()}
        if cycles == 2:  # the warm-up was the first
            totals.clear()
            totals.subtract(clocks | {"learning_seconds": trainer.loop.seconds["learn"]})
            trainer.loop.on_steps = lambda steps: time.sleep(steps * step_seconds)
        elif cycles == 3:
            totals.update(clocks | {"learning_seconds": trainer.loop.seconds["learn"]})
            raise _MeasuredError

    with tempfile.TemporaryDirectory() as folder, patch.object(Group, "_collective", counted):
        trainer = Trainer(resolve_run(_SHORT | values | {"run_dir": folder}, world.on_root), world)
        trainer.console.advance = after_cycle
        with suppress(_MeasuredError):
            trainer.run()
    return totals


def main(world: "World", arguments: list[str]) -> None:
    from rl_modules.run.resolve import resolve

    hand = world.gather_all(second_cycle(world, {"env": "HandReach", "learners": "all"}))
    figures = {name: max(own[name] for own in hand) for name in ("cpu_seconds", "bytes", "collectives")}
    figures["megabytes"] = figures.pop("bytes") / 1e6
    gc.collect()  # or each rank would free that run's simulators within the timed cycle
    # Small networks, since the ranks' arithmetic does not speed up on shared cores.
    sleeping = second_cycle(world, {"env": "PointReach", "hidden_size": 32, "episode_steps": 50}, _STEP_SECONDS)
    episodes = resolve({"preset": "large"}, measures=False).values()["episodes_per_cycle"]
    collecting = 50 * _STEP_SECONDS * math.ceil(episodes / world.size)
    figures |= {"sleeping_seconds": sleeping["seconds"], "model_seconds": collecting + sleeping["learning_seconds"]}
    if world.is_root:
        print(json.dumps(figures))


if __name__ == "__main__":
    entry.run(main)
