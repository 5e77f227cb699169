"""The tasks of ECRL (Haramati et al. 2024, arXiv 2404.01220), rebuilt in the plane on MuJoCo."""
