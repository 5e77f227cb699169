"""Tasks: the only place that imports Gymnasium and MuJoCo."""
