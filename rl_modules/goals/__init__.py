"""Goal proposers: which goals training episodes aim at."""
