"""How many copies of a full replay the learners of a node hold at their peak, as JSON. Run it under mpirun."""

import json
import os
import re
import shutil
import tempfile
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from launch.cli import entry

if TYPE_CHECKING:
    from mpi_utils.world import World

_WIDTH, _STEPS = 2000, 50_000  # 400 MB, which wide observations fill in seconds
_RUN = {"buffer_size": _STEPS, "episodes_per_cycle": 8, "warmup_episodes": 8, "n_cycles": 50, "n_batches": 1}
_RUN |= {"hidden_size": 16, "learners": "all", "symmetry": False, "n_test_rollouts": 4, "episode_steps": 0}
_RUN |= {"video": False, "curve": False, "quiet": True}


def wide_task() -> Any:
    import gymnasium
    import numpy as np

    env = gymnasium.make("PointReach-v0")
    space = gymnasium.spaces.Dict(
        {**env.observation_space, "observation": gymnasium.spaces.Box(-np.inf, np.inf, (_WIDTH,))}
    )
    return gymnasium.wrappers.TransformObservation(
        env, lambda seen: seen | {"observation": np.tile(seen["observation"], _WIDTH // 2)}, space
    )


def proportional_bytes(processes: list[int]) -> int:
    texts = (Path(f"/proc/{process}/smaps_rollup").read_text() for process in processes)
    return sum(1024 * int(re.findall(r"^Pss: +(\d+)", text, re.M)[0]) for text in texts)


def main(world: "World", arguments: list[str]) -> None:
    from rl_modules import train

    processes, folder, sizes = world.gather_all(os.getpid()), world.on_root(tempfile.mkdtemp), []

    def watch() -> None:
        while True:
            sizes.append(proportional_bytes(processes))
            time.sleep(0.05)

    def peak(name: str, **more: Any) -> int:
        sizes.clear()
        train(env=wide_task, run_dir=f"{folder}/{name}", **_RUN | more)
        return max(sizes, default=0)

    if world.is_root:
        threading.Thread(target=watch, daemon=True).start()
    without = peak("small", buffer_size=500, n_epochs=1, n_cycles=5)
    peaks = {"training": peak("full", n_epochs=3), "resuming": peak("full", n_epochs=4)}
    if world.is_root:
        shutil.rmtree(folder)
        print(json.dumps({name: (size - without) / (4 * _WIDTH * _STEPS) for name, size in peaks.items()}))


entry.run(main)
