"""Grids over config keys, run here or on Slurm, and their tables."""
