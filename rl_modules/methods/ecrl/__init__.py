"""ECRL (Haramati et al. 2024, arXiv 2404.01220), and SMORL (Zadaianchuk et al. 2021) as ECRL compares with it."""

from rl_modules.methods.ecrl import sub_goals

__all__ = ["sub_goals"]  # a part of saved policies
