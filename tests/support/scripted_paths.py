"""Episodes of a point maze that follow given paths."""

import numpy as np

from her_modules.episodes import Episodes


def along(paths, goal=(50, 50)):
    """`paths` holds [steps + 1, 2] points each."""
    achieved = np.concatenate(paths).astype(np.float32)
    zeros = np.zeros_like(achieved)
    columns = {"obs": np.hstack([achieved, zeros, zeros]), "achieved": achieved, "action": zeros}
    lengths = np.array([len(path) - 1 for path in paths])
    return Episodes.packed(columns | {"goal": zeros + np.float32(goal)}, lengths, np.zeros(len(paths)))
