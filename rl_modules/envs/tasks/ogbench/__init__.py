"""OGBench's state-based tasks (Park et al. 2025, arXiv 2410.20092), and the procedures that make their data."""
