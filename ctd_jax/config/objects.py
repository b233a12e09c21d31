"""Turns the keys of a config into a standard game and its agents."""

import dataclasses
from collections.abc import Iterator, Mapping

import flax.linen as nn

from ctd_jax.agents import AGENTS, ENCODERS, Encoder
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
from ctd_jax.settings.reading import Declaration, Run, declaration_of, reads
from ctd_jax.settings.registry import with_options

Data = Mapping[str, Json]  # What config.json says of a world.
# What a user's game and a user's agents are taken to read if they declare nothing. The keys `agents.encoder` and
# `agents.self_check` are left to the modules that they return.
ANY_AGENTS = reads(agents="layers positions hidden latent centre similarity logit_scale lstm_logit_scale convolution")
ANY_GAME = reads(ANY_AGENTS, Mref, "game")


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
    if _can_check_itself(game, agents[SENDER]):
        game = game.clone(self_check=SelfCheck(keys.self_check, keys.similarity, keys.logit_scale))
    return game, agents


def parts_in_use(run: Run) -> dict[str, Declaration]:
    """Returns what the game, the channel and the agents read, by the names that a warning gives them.

    Args:
        run: its data need not be known yet.
    """
    settings, keys = run.settings, run.settings.agents
    check_kinds(settings)
    kind, choose_agents = GAMES[settings.game.kind], AGENTS[keys.kind]
    game = with_options(kind, settings.options_of(settings.game.kind))()
    game = game.for_data(settings, run.data) if run.data else game if declaration_of(kind) else Mref()
    encoder = Slots(keys, 2) if settings.channel.roles else make_encoder(keys, settings.options_of(keys.encoder))
    agents = game.default_agents(keys, encoder) | dict(
        with_options(choose_agents, settings.options_of(keys.kind))(settings)
    )
    channel = RoleCodebook if settings.channel.roles else CHANNELS[settings.channel.kind]
    if isinstance(replacement := agents.pop(CHANNEL, None), Channel):
        channel = type(replacement)

    modules = [module for agent in agents.values() for module in _modules_in(agent)]
    of_agents = declaration_of(choose_agents, ANY_AGENTS)
    for module in modules:
        of_agents += declaration_of(
            type(module), reads("agents") if isinstance(module, Encoder | type(encoder)) else None
        )
    of_agents += declaration_of(SelfCheck) if _can_check_itself(game, agents[SENDER]) else ()
    names = ", ".join(dict.fromkeys(type(module).__name__ for module in modules))
    return {
        f"the game {settings.game.kind}": declaration_of(kind, ANY_GAME),
        f"the channel {channel.__name__}": channel.keys_read(),
        f"the pair of agents ({names})": of_agents,
    }


def _modules_in(module: object) -> Iterator[nn.Module]:
    if isinstance(module, nn.Module):
        yield module
        for field in dataclasses.fields(module):  # type: ignore[arg-type]
            yield from _modules_in(getattr(module, field.name) if field.name != "parent" else None)


def _can_check_itself(game: Mref, sender: nn.Module) -> bool:
    """That takes the encodings of a pool, which a sender of one target lacks."""
    return hasattr(sender, "with_encodings") and not game.round_spec(1, 1).same_target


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
