"""OUTPACE (Cho, Lee and Kim 2023, arXiv 2301.11741): a curriculum of goals that leads to the final goal."""
