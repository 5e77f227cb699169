"""Episodes whose values say where they came from."""

import numpy as np

from her_modules.episodes import Episodes, Sizes

SIZES = Sizes(2, 2, 1)


def labelled(lengths, first_id=0, terminated=False):
    """Observations and achieved goals are (episode id, row); goals are their negatives minus one."""
    rows = np.array([(first_id + i, row) for i, n in enumerate(lengths) for row in range(n + 1)], np.float32)
    columns = {"obs": rows, "achieved": rows.copy(), "goal": -rows - 1, "action": rows[:, 1:].copy()}
    return Episodes.packed(columns, np.array(lengths), np.full(len(lengths), terminated))


def draw(sampler, rows, seed=0):
    batch = sampler.sample(np.random.default_rng(seed).random((rows, sampler.draws_per_row)))
    return batch._make(column.numpy() for column in batch)
