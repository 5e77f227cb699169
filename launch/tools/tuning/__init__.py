"""The search for good settings that `launch.tune` runs, on Optuna (Akiba et al. 2019, arXiv 1907.10902)."""
