"""Rewards, computed for each batch after relabelling."""
