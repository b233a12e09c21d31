"""Games: who sees what, and the task loss."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import cast

from ctd_jax.agents import ENCODERS
from ctd_jax.agents.gru import GruReinforce
from ctd_jax.channels import CHANNELS
from ctd_jax.channels.codebook import Codebook
from ctd_jax.channels.masked import MaskedCodebook
from ctd_jax.channels.reinforce import Reinforce
from ctd_jax.errors import UserError
from ctd_jax.games.attributes import Attributes
from ctd_jax.games.base import Game, Outcome
from ctd_jax.games.diff import Diff
from ctd_jax.games.mref import Mref
from ctd_jax.games.recon import Recon
from ctd_jax.games.ref import Ref
from ctd_jax.games.roles import with_roles
from ctd_jax.settings import Json, Settings
from ctd_jax.settings.registry import Registry, with_options
from ctd_jax.zoo.li_bowling.game import LiBowling

__all__ = ["GAMES", "Attributes", "Diff", "Game", "LiBowling", "Mref", "Outcome", "Recon", "Ref", "make_game"]

GAMES: Registry[type[Game]] = Registry(
    "game.kind",
    {"mref": Mref, "ref": Ref, "diff": Diff, "recon": Recon, "attributes": Attributes, "li-bowling": LiBowling},
    "The games. Each is a subclass of `Game`.",
)


def make_game(settings: Settings) -> Callable[[int], Game]:
    """Checks the config's kinds at once, and returns what builds the game for a world's number of concepts."""
    game = with_options(GAMES.choose(settings.game.kind), settings.options_of(settings.game.kind))
    kind, agents, own = CHANNELS.choose(settings.channel.kind), settings.agents, settings.channel_in_use
    kind = GruReinforce if kind is Reinforce and own.network == "gru" else kind
    channel = with_options(kind, settings.options_of(own.kind))
    ENCODERS.choose(agents.encoder)
    if kind.reads_in_order:
        agents = dataclasses.replace(agents, logit_scale=agents.lstm_logit_scale)
    return lambda concepts: game(agents, channel(own, kind.words_for(own, concepts), agents.latent))


def game_on(settings: Settings, data: Mapping[str, Json]) -> Game:
    """Returns the game for the data that config.json describes. What a run found, if anything, sizes the vocabulary."""
    found = data.get("found", data)
    game = make_game(settings)(found.get("room") or len(found["concepts"])).for_data(data)
    if found.get("masked") and not settings.channel.adaptive_vocabulary:
        game = game.clone(channel=MaskedCodebook.like(cast(Codebook, game.channel)))
    if settings.channel.roles and "roles" in data and len(data["input_shape"]) != 3:
        raise UserError(f"channel.roles needs pictures, but this world's inputs have the shape {data['input_shape']}.")
    return with_roles(game, data.get("roles", 1)) if settings.channel.roles else game
