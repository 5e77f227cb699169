"""Tasks: the only place that imports Gymnasium and MuJoCo."""

MOST_REPEATS = 1000  # of one action
