"""Ease of teaching (Li and Bowling, 2019)."""
