"""Episodes whose values say where they came from."""

import numpy as np
import torch

from her_modules.episodes import Episodes, Sizes
from rl_modules.perception.matching import Matcher

SIZES = Sizes(2, 2, 1)


def labelled(lengths, first_id=0, terminated=False):
    """Observations and achieved goals are (episode id, row); goals are their negatives minus one."""
    rows = np.array([(first_id + i, row) for i, n in enumerate(lengths) for row in range(n + 1)], np.float32)
    columns = {"obs": rows, "achieved": rows.copy(), "goal": -rows - 1, "action": rows[:, 1:].copy()}
    return Episodes.packed(columns, np.array(lengths), np.full(len(lengths), terminated))


def draw(sampler, rows, seed=0):
    batch = sampler.sample(np.random.default_rng(seed).random((rows, sampler.draws_per_row)))
    return batch._make(column.numpy() for column in batch)


def particles(described):
    """One view of one sample, from (row, column, look) or (row, column, look, visible)."""
    rows = [[row, column, 0, 0, 0, 5 * look, 0, 0, 0, *(visible or [1])] for row, column, look, *visible in described]
    return torch.tensor([[rows]], dtype=torch.float32)


def matcher():
    """Takes a particle for an object if its look is positive."""
    made = Matcher().requires_grad_(False)
    for linear in made.filter.linears:
        linear.weight.zero_()[0, 0], linear.bias[:] = 1, 0
    return made
