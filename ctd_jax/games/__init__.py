"""Games: the `Game` protocol, the `Interaction` that records a play, and the standard games on a world."""

from ctd_jax.games.attributes import Attributes
from ctd_jax.games.batches import ShownRounds
from ctd_jax.games.diff import Diff
from ctd_jax.games.interaction import Interaction
from ctd_jax.games.mref import Mref
from ctd_jax.games.naming import Naming
from ctd_jax.games.protocol import Game
from ctd_jax.games.recon import Recon
from ctd_jax.games.ref import Ref
from ctd_jax.settings.registry import Registry

__all__ = ["GAMES", "Attributes", "Diff", "Game", "Interaction", "Mref", "Naming", "Recon", "Ref", "ShownRounds"]

GAMES: Registry[type[Mref]] = Registry(
    "game.kind",
    {"mref": Mref, "ref": Ref, "diff": Diff, "recon": Recon, "attributes": Attributes, "naming": Naming},
    "The games that are played on a world. Each is a subclass of `Mref`.",
)
