"""Which episodes are played together, and the randomness that follows from their numbers."""

import numpy as np

from mpi_utils.streams import stream
from rl_modules.envs.task import Task


def groups_of(task: Task, indices: range) -> list[range]:
    """The episodes that are played together. In a batched simulator, each has its place in one batch at any -np."""
    most = task.episodes_at_once
    first = -(indices.start % most) if task.spec.batch_size else 0
    return [indices[max(at, 0) : at + most] for at in range(first, len(indices), most)] or [indices]


def draws_of(task: Task, seed: int, purpose: str, group: range) -> tuple[list[np.random.Generator], list[int]]:
    """Each episode's generator, and its reset's seed. The remainder of that chooses a fixed task, or a batch's copy."""
    rngs, kinds = [stream(seed, purpose, index) for index in group], task.spec.batch_size or task.fixed_tasks
    if task.spec.batch_size:
        drawn = [stream(seed, f"{purpose} batch", group.start // kinds).integers(2**63)] * len(group)
    else:
        drawn = [rng.integers(2**63) for rng in rngs]
    return rngs, [int(each) // kinds * kinds + index % kinds for each, index in zip(drawn, group, strict=True)]
