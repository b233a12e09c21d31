"""Composition through Decomposition: its curricula, and how they are scored."""
