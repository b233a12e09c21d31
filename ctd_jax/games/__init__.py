"""Games: who sees what, and the task loss."""

from ctd_jax.games.base import Game, Outcome
from ctd_jax.games.mref import Mref

__all__ = ["GAMES", "Game", "Outcome"]

GAMES: dict[str, type[Game]] = {
    "mref": Mref,
}
