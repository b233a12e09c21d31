"""Games: who sees what, and the task loss."""

from ctd_jax.games.base import Game, Outcome
from ctd_jax.games.diff import Diff
from ctd_jax.games.mref import Mref
from ctd_jax.games.recon import Recon
from ctd_jax.games.ref import Ref

__all__ = ["GAMES", "Game", "Outcome"]

GAMES: dict[str, type[Game]] = {
    "mref": Mref,
    "ref": Ref,
    "diff": Diff,
    "recon": Recon,
}
