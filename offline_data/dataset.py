"""A dataset in memory or mapped from disk, whatever its format, and the checks it must pass."""

import importlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from her_modules.episodes import COLUMNS, Episodes
from mpi_utils.errors import BadInput, require_extra
from mpi_utils.limits import memory_limit

_MOST_RANGES_OUTSIDE = 4
TAKEN = (
    "The formats that are read: ours, GoFAR's, Minari's, OGBench's, D4RL's, robomimic's, LeRobot's, the demonstrations "
    "of Baselines, and an npz of observations and actions."
)


@dataclass(frozen=True)
class Dataset:
    episodes: Episodes
    path: Path
    format: str
    # What is known of its origin: env, env_kwargs, versions, policy, seed, action_noise, scores.
    record: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # what the reader mended or assumed
    has_goals: bool = True  # False where whole observations stand in for goals
    # Where the file names the parts of an observation: the keys that lead to each, and its column and span.
    leaves: dict[tuple[str | int, ...], tuple[str, slice]] = field(default_factory=dict)


def check_finite(dataset: Dataset, which: range | None = None) -> None:
    which = range(len(dataset.episodes)) if which is None else which
    for first, chunk in dataset.episodes.chunks(which):
        rows = chunk.rows()
        for name in chunk.sizes.stored:
            finite = np.isfinite(getattr(chunk, name).take(rows, 0))
            if not finite.all():
                raise BadInput(f"{locate(dataset, first, chunk, ~finite)}: '{name}' holds NaN or infinity.")


def count_unclipped(dataset: Dataset, which: range, low: np.ndarray, high: np.ndarray) -> int:
    """The action values that were recorded before they were clipped. One far outside is in other units, and refused."""
    check_actions(dataset, which, low, high, ranges=_MOST_RANGES_OUTSIDE)
    slack, chunks = 1e-3 * (high - low), (chunk for _, chunk in dataset.episodes.chunks(which))
    actions = (chunk.action.take(chunk.step_rows(), 0) for chunk in chunks)
    return sum(int(((each < low - slack) | (each > high + slack)).sum()) for each in actions)


def check_actions(dataset: Dataset, which: range, low: np.ndarray, high: np.ndarray, ranges: float = 1e-3) -> None:
    slack = ranges * (high - low)
    for first, chunk in dataset.episodes.chunks(which):
        actions = chunk.action.take(chunk.rows(), 0)
        outside = (actions < low - slack) | (actions > high + slack)
        outside[np.cumsum(chunk.lengths + 1) - 1] = False  # an episode's last row holds no action
        if outside.any():
            raise BadInput(
                f"{locate(dataset, first, chunk, outside)}: the action value {actions[outside][0]:.3g} "
                f"lies outside the task's bounds, {low.min():g} to {high.max():g}."
            )


def locate(dataset: Dataset, first: int, chunk: Episodes, faults: np.ndarray) -> str:
    """Names the first fault among a chunk's rows."""
    row, ends = int(faults.any(1).argmax()), np.cumsum(chunk.lengths + 1)
    episode = int(np.searchsorted(ends, row, side="right"))
    return f"{dataset.path}, episode {first + episode}, step {row - ends[episode] + chunk.lengths[episode] + 1}"


def check_fits_memory(path: Path, size: int) -> None:
    """Foreign formats are read whole and then copied, so they may take a third of the memory."""
    limit = memory_limit() / 3
    if size > limit:
        raise BadInput(
            f"{path} holds {size / 1e9:.1f} GB; the limit for its format is a third of the memory, "
            f"{limit / 1e9:.1f} GB. Convert it to the native format on a larger machine."
        )


def from_arrays(path: Path, episodes: list[dict[str, np.ndarray]], terminated: list[bool] | None = None) -> Episodes:
    """Packs episodes of L actions, L + 1 observations and achieved goals, and L or L + 1 goals."""
    if not episodes:
        raise BadInput(f"{path} holds no episodes.")
    for index, episode in enumerate(episodes):
        _check_shapes(f"{path}, episode {index}", episode, episodes[0])
    lengths = np.array([len(episode["action"]) for episode in episodes])
    columns = {name: np.zeros(((lengths + 1).sum(), episodes[0][name].shape[1]), np.float32) for name in COLUMNS}
    packed = Episodes.packed(columns, lengths, np.array(terminated or [False] * len(episodes)))
    with np.errstate(over="ignore"):  # too large for float32 becomes infinity, which check_finite names
        for start, length, episode in zip(packed.starts, lengths, episodes, strict=True):
            for name, column in columns.items():
                column[start : start + len(episode[name])] = episode[name]
            columns["goal"][start + length] = episode["goal"][-1]
    return packed


def without_goals(states: np.ndarray, actions: np.ndarray) -> dict[str, np.ndarray]:
    """An episode for `from_arrays` in which whole observations stand in for goals, and the goal is where it ended."""
    return {"obs": states, "achieved": states, "goal": np.broadcast_to(states[-1], states.shape), "action": actions}


def open_hdf5(path: Path) -> Any:
    require_extra("minari", f"reading the HDF5 file {path}", "h5py")
    return importlib.import_module("h5py").File(path)


def lost_steps(path: Path) -> str:
    return f"{path} does not hold the observation after an episode's last action, so that action is left out"


def _check_shapes(where: str, episode: dict[str, np.ndarray], first: dict[str, np.ndarray]) -> None:
    for name in COLUMNS:
        array = episode[name]
        if array.ndim != 2 or array.dtype.kind not in "fiub":
            raise BadInput(f"{where}: '{name}' must be numbers [steps, values], not {array.dtype} {array.shape}.")
        if array.shape[1] != first[name].shape[1]:
            raise BadInput(
                f"{where}: '{name}' has {array.shape[1]} values a step; episode 0 has {first[name].shape[1]}."
            )
    obs, achieved, goal, steps = (len(episode[name]) for name in COLUMNS)
    if steps < 1 or not obs == achieved == steps + 1 or goal not in (steps, steps + 1):
        raise BadInput(
            f"{where}: {steps} actions do not go with {obs} observations, {achieved} achieved goals and {goal} goals. "
            "An episode needs at least one action, and one more observation than actions."
        )
    if episode["achieved"].shape[1] != episode["goal"].shape[1]:
        raise BadInput(f"{where}: achieved and desired goals differ in size.")


def mend_first_goals(episodes: Episodes, path: Path) -> tuple[str, ...]:
    """Some published files carry the previous episode's goal in an episode's first row. Returns a note of it."""
    first, goal = episodes.starts, episodes.goal
    stale = (goal[first] != goal[first + 1]).any(1) & (goal[first + 1] == goal[first + episodes.lengths]).all(1)
    stale &= (episodes.lengths > 2) & np.isfinite(goal[first]).all(1)
    goal[first[stale]] = goal[first[stale] + 1]
    return (f"{path}: replaced the stale first goal of {stale.sum()} episode(s)",) if stale.any() else ()
