"""Turns the keys of a config into a standard game and its agents."""

import dataclasses
from collections.abc import Mapping

import flax.linen as nn

from ctd_jax.agents import AGENTS, ENCODERS
from ctd_jax.agents.encoders import make_encoder
from ctd_jax.agents.gru import GruReinforce
from ctd_jax.agents.slots import Slots
from ctd_jax.channels import CHANNELS, Channel, Reinforce
from ctd_jax.channels.masked import MaskedCodebook
from ctd_jax.channels.part import CHANNEL, CODEBOOK, SENDER
from ctd_jax.channels.roles import RoleCodebook
from ctd_jax.errors import UserError
from ctd_jax.games import GAMES, Mref
from ctd_jax.games.self_check import SelfCheck
from ctd_jax.settings import Json, Settings, papers
from ctd_jax.settings.registry import with_options

Data = Mapping[str, Json]  # What config.json says of a world.


def check_kinds(settings: Settings) -> None:
    """Names a part that is not registered, before any data are read."""
    for name, game in papers.games().items():
        GAMES.ship(name, game)
    game = GAMES.choose(settings.game.kind)
    if not (isinstance(game, type) and issubclass(game, Mref)):
        raise UserError(
            f"game.kind={settings.game.kind} is no subclass of Mref. Make it one to play on a world, or register it "
            "with its agents and data in ctd_jax.SETUPS."
        )
    for unknown, known in {"cast": "round_spec", "__call__": "play"}.items():
        if any(unknown in vars(base) for base in game.__mro__):
            raise UserError(f"{game.__name__}.{unknown} would never be called; write {known} in its place.")
    (
        CHANNELS.choose(settings.channel.kind),
        ENCODERS.choose(settings.agents.encoder),
        AGENTS.choose(settings.agents.kind),
    )


def game_and_agents(settings: Settings, data: Data, composite: bool) -> tuple[Mref, dict[str, nn.Module]]:
    """Builds what plays a world's composite rounds, or its single-concept ones. It needs none of the world's data."""
    check_kinds(settings)
    game = with_options(GAMES[settings.game.kind], settings.options_of(settings.game.kind))().for_data(settings, data)
    channel, keys = _channel(settings, data), settings.agents
    keys = dataclasses.replace(keys, logit_scale=keys.lstm_logit_scale) if channel.reads_in_order else keys
    encoder: nn.Module = make_encoder(keys, settings.options_of(keys.encoder))
    if settings.channel.roles:
        roles = _roles(game, data)
        encoder = Slots(keys, roles)
        channel = RoleCodebook(channel.num_words, channel.latent, settings=channel.settings, roles=roles)

    chosen = with_options(AGENTS[keys.kind], settings.options_of(keys.kind))(settings)
    agents = {CHANNEL: channel, **game.default_agents(keys, encoder), **chosen}
    length = agents[CHANNEL].message_length(data["phrase_length"]) if composite else 1
    agents[CHANNEL] = agents[CHANNEL].clone(length=length, shared_name=CODEBOOK)
    if hasattr(agents[SENDER], "with_encodings") and not game.round_spec(1, 1).same_target:  # It has a pool to check.
        game = game.clone(self_check=SelfCheck(keys.self_check, keys.similarity, keys.logit_scale))
    return game, agents


def _channel(settings: Settings, data: Data) -> Channel:
    """What a run found without labels, if anything, sizes the vocabulary."""
    keys, found = settings.channel_in_use, data.get("found", data)
    kind = CHANNELS[keys.kind]
    kind = GruReinforce if kind is Reinforce and keys.network == "gru" else kind
    words = kind.words_for(keys, found.get("room") or len(found["concepts"]))
    if found.get("masked"):
        open_keys = dataclasses.replace(keys, adaptive_vocabulary=True)
        return MaskedCodebook(words, settings.agents.latent, settings=open_keys, fixed=not keys.adaptive_vocabulary)
    return with_options(kind, settings.options_of(keys.kind))(words, settings.agents.latent, settings=keys)


def _roles(game: Mref, data: Data) -> int:
    if "roles" not in data:
        raise UserError(
            "channel.roles needs a world whose phrases have roles: mnist or relations, without "
            "data.concept_per_place, or a World of your own with `roles`."
        )
    if len(data["input_shape"]) != 3:
        raise UserError(f"channel.roles needs pictures, but this world's inputs have the shape {data['input_shape']}.")
    if game.round_spec(1, 1).sender_distractors:
        raise UserError("channel.roles needs a sender that sees only targets; choose game.kind=mref.")
    return data["roles"]
