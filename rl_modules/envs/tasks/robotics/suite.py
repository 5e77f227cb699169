"""What this suite declares about its tasks."""

import contextlib
import io
import tempfile
from collections.abc import Iterator
from typing import Any

import gymnasium

from her_modules.symmetry import Symmetry
from rl_modules.envs.suite import Script, Stepper, Suite

with contextlib.redirect_stderr(io.StringIO()):  # it prints a notice about Adroit on every rank
    import gymnasium_robotics  # noqa: F401

    from rl_modules.envs.tasks.robotics import (
        fetch_symmetry,
        hand_symmetry,
        joint_cache,
        lean_fetch,
        lean_hand,
        scripted,
    )

joint_cache.compare_joint_types_as_numbers()
_LEAN = dict.fromkeys(lean_fetch.TASKS, lean_fetch.LeanFetch) | dict.fromkeys(lean_hand.TASKS, lean_hand.LeanHand)
_SCRIPTS = {"FetchReach-v4": scripted.reach, "FetchPush-v4": scripted.push, "FetchPickAndPlace-v4": scripted.pick}


class Robotics(Suite):
    # Not the kitchen, whose compute_reward reads which tasks are still to do, nor Adroit, which has no goals.
    packages = tuple(f"gymnasium_robotics.envs.{name}" for name in ("fetch", "shadow_dexterous_hand", "maze"))
    short_names = {
        "FetchReach": "FetchReach-v4",
        "FetchPush": "FetchPush-v4",
        "FetchPick": "FetchPickAndPlace-v4",
        "FetchSlide": "FetchSlide-v4",
        "HandReach": "HandReach-v3",
    }

    def labels(self, env_id: str) -> tuple[str, ...]:
        return ("in-hand",) if env_id.startswith("HandManipulate") and "Dense" not in env_id else ()

    def is_retired(self, env_id: str) -> bool:
        """Older Fetch and Hand tasks need mujoco-py, or start in the wrong state."""
        return env_id.startswith(("Fetch", "Hand"))

    def building(self, env_id: str) -> contextlib.AbstractContextManager[None]:
        is_maze = ".envs.maze." in str(gymnasium.registry[env_id].entry_point)
        return _own_temporary_folder() if is_maze else contextlib.nullcontext()

    def speed_up(self, env: gymnasium.Env) -> None:
        joint_cache.cache_joint_lookups(env)

    def symmetry(self, env_id: str, env: Any) -> Symmetry:
        return (fetch_symmetry.SYMMETRIES | hand_symmetry.SYMMETRIES).get(env_id, Symmetry())

    def stepper(self, env_id: str, stock: bool) -> Stepper | None:
        if stock or env_id not in _LEAN:
            return None
        return lambda copies, count, spec: _LEAN[env_id](copies(count), spec.time_limit)

    def script(self, env_id: str) -> Script | None:
        return _SCRIPTS.get(env_id)


@contextlib.contextmanager
def _own_temporary_folder() -> Iterator[None]:
    """A maze leaves its model in the temporary folder under the time of day, where ranks could meet."""
    shared = tempfile.tempdir
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        try:
            yield
        finally:
            tempfile.tempdir = shared
