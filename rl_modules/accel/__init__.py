"""Faster ways to run the same update: CUDA graphs, the CPU's recorded update, and the C kernel."""
