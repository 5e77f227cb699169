"""Ranks and what they share. Importing this package does not start MPI; making a `World` does."""
