"""Gives a game the encoder and the channel of `channel.roles`."""

import dataclasses

from ctd_jax.channels.roles import RoleCodebook
from ctd_jax.errors import UserError
from ctd_jax.games.base import Game


def with_roles(game: Game, roles: int) -> Game:
    """Returns the game for phrases of so many roles. Its variables are the same for any number."""
    if roles < 2:
        raise UserError(
            "channel.roles needs a world whose phrases have roles: mnist or relations, without "
            "data.concept_per_place, or a World of your own with `roles`."
        )
    if game.round_spec(1, 1).sender_distractors:
        raise UserError("channel.roles needs a sender that sees only targets; choose game.kind=mref.")
    own = game.channel
    return game.clone(
        agents=dataclasses.replace(game.agents, roles=roles),
        channel=RoleCodebook(own.settings, own.num_words, own.latent, roles),
    )
