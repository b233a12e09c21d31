"""Ease of teaching (Li and Bowling, 2019)."""

GAMES = {"li-bowling": f"{__name__}.game:LiBowling"}
