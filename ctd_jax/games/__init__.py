"""Games: who sees what, and the task loss."""

import dataclasses
from collections.abc import Callable

from ctd_jax.agents import ENCODERS
from ctd_jax.channels import CHANNELS
from ctd_jax.channels.open_codebook import OpenCodebook
from ctd_jax.channels.recurrent import Recurrent
from ctd_jax.errors import choose
from ctd_jax.games.base import Game, Outcome
from ctd_jax.games.diff import Diff
from ctd_jax.games.mref import Mref
from ctd_jax.games.recon import Recon
from ctd_jax.games.ref import Ref
from ctd_jax.settings import Settings

__all__ = ["GAMES", "Game", "Outcome", "make_game"]

GAMES: dict[str, type[Game]] = {
    "mref": Mref,
    "ref": Ref,
    "diff": Diff,
    "recon": Recon,
}


def make_game(settings: Settings) -> Callable[[int], Game]:
    """Checks the config's kinds at once, and returns what builds the game for a world's number of concepts."""
    game, channel = (
        choose("game.kind", settings.game.kind, GAMES),
        choose("channel.kind", settings.channel.kind, CHANNELS),
    )
    agents = settings.agents
    choose("agents.encoder", agents.encoder, ENCODERS)
    if issubclass(channel, Recurrent):
        agents = dataclasses.replace(agents, logit_scale=agents.lstm_logit_scale)
    if settings.channel.openings:
        channel = OpenCodebook
    words_per_concept = 2 if settings.channel.adaptive_vocabulary else 1
    return lambda concepts: game(
        agents, channel(settings.channel, settings.channel.num_words or words_per_concept * concepts, agents.latent)
    )
