"""Batch scripts for SLURM, and the wrapper that requeues their jobs."""
