"""Builds the games that a config of the world `raven` asks for, and refuses those that cannot be."""

from dataclasses import replace

from ctd_jax.channels import CHANNELS, Channel, Predicates
from ctd_jax.errors import UserError, choose
from ctd_jax.settings import Settings, StageSettings
from ctd_jax.settings.registry import with_options
from ctd_jax.training.binding import Modules
from ctd_jax.zoo.rule_raven.agents import RowEncoder
from ctd_jax.zoo.rule_raven.channels import Gru, Silent
from ctd_jax.zoo.rule_raven.games import Decomposing, Pretraining, Reasoning
from ctd_jax.zoo.rule_raven.problems import CANDIDATES
from ctd_jax.zoo.rule_raven.rules import ATTRIBUTES, JOINT, PRETRAINING, RULES
from ctd_jax.zoo.rule_raven.settings import raven_of
from ctd_jax.zoo.rule_raven.splits import WITHHELD

VOCABULARY, MESSAGE_LENGTH = 15, 6  # The first row of Table 5.


def expo_level(settings: Settings) -> str:
    """Returns the regime whose rules the run withholds."""
    levels = [level for level in WITHHELD if level in settings.regime_names]
    if len(levels) > 1:
        raise UserError(f"regimes holds both {' and '.join(levels)}, which withhold different rules; run each alone.")
    return levels[0] if levels else "Expo-ood-L2"


def trained_concepts(settings: Settings) -> tuple[tuple[int, int], ...]:
    """Returns each attribute and rule that joint training shows together."""
    withheld = WITHHELD[expo_level(settings)]
    return tuple((place, rule) for place, name in enumerate(withheld) for rule in JOINT if RULES[rule] != name)


def make_gru(settings: Settings, vocabulary: int) -> Gru:
    """`vocabulary` counts the end token, as the paper does."""
    size = raven_of(settings).row_size
    keys = replace(settings.channel, hidden=raven_of(settings).hidden or size, end_token=True)
    return Gru(
        vocabulary - 1,
        size,
        settings=keys,
        samples=raven_of(settings).samples,
        closing=raven_of(settings).closing_token,
    )


def agents_with(settings: Settings, channel: Channel, length: int) -> Modules:
    """Returns a sender and a receiver that are joined by `channel`."""
    raven, latent = raven_of(settings), channel.latent if channel.has_codebook else None
    sender, receiver = RowEncoder(raven, False, latent), RowEncoder(raven, raven.tanh, latent)
    return {"sender": sender, "receiver": receiver, "channel": channel.clone(length=length, shared_name="codebook")}


def joint_players(settings: Settings, batch: StageSettings | None = None) -> tuple[Reasoning, Modules]:
    """Returns the game and the agents of the second stage."""
    keys = settings.channel
    if raven_of(settings).blank_table and not (raven_of(settings).small_start or raven_of(settings).ramp):
        raise UserError(
            "Without raven.small_start or raven.ramp, g passes no gradient to a blank table; "
            "set one of them, or raven.blank_table=False."
        )
    if keys.kind == "reinforce" and keys.num_words == 1:
        raise UserError("channel.num_words is 1, which leaves only the end token; raise it, or use the channel silent.")
    codebooks = [name for name, kind in CHANNELS.items() if kind.has_codebook and not issubclass(kind, Predicates)]
    channels: dict[str, tuple[Channel, int]] = {
        "reinforce": (make_gru(settings, keys.num_words or VOCABULARY), MESSAGE_LENGTH),
        **{name: (_codebook(settings, name), len(ATTRIBUTES)) for name in codebooks},
        "silent": (Silent(0, raven_of(settings).row_size, settings=keys), 0),
    }
    if keys.kind in CHANNELS.added() and not CHANNELS[keys.kind].has_codebook:
        raise UserError(
            f"You have registered the channel {keys.kind}, but of added channels rule-RAVEN takes only codebooks."
        )
    channel, usual_length = choose("channel.kind", keys.kind, channels)
    channel.check_length(length := channel.message_length(usual_length))
    game = Reasoning((batch or settings.compose).rounds, raven_of(settings).passes, settings.agents.logit_scale)
    return game, agents_with(settings, channel, length)


def first_players(settings: Settings, batch: StageSettings | None = None) -> tuple[Reasoning, Modules] | None:
    """Returns the game and the agents of the first stage, if the channel has one."""
    channel, batch = joint_players(settings)[1]["channel"], batch or settings.decompose
    sizes = batch.rounds, raven_of(settings).passes, settings.agents.logit_scale
    if channel.has_codebook:
        if batch.rounds < 2 * CANDIDATES:
            raise UserError(f"decompose.rounds is {batch.rounds}; give at least {2 * CANDIDATES}.")
        return Decomposing(*sizes, trained_concepts(settings), batch.targets), agents_with(settings, channel, 1)
    if not channel.has_words:
        if settings.compose.init_from:
            raise UserError("compose.init_from is set, but the channel silent has no first stage; leave it out.")
        return None
    needed = len(PRETRAINING) + 1
    if channel.vocabulary + 1 < needed and settings.compose.load == "all":
        raise UserError(
            f"compose.load=all carries over an h that names {len(PRETRAINING)} rules, so channel.num_words must be at "
            f"least {needed}; raise it, or set compose.load=encoder."
        )
    # An h that is left behind need not have the channel's words, so every vocabulary can share one first stage.
    shared = raven_of(settings).shared_pretraining and settings.compose.load != "all"
    vocabulary = VOCABULARY if shared else max(channel.vocabulary + 1, needed)
    return Pretraining(*sizes, raven_of(settings).sampled_feedback), agents_with(
        settings, make_gru(settings, vocabulary), 1
    )


def _codebook(settings: Settings, name: str) -> Channel:
    words = CHANNELS[name].words_for(settings.channel, len(trained_concepts(settings)))
    return with_options(CHANNELS[name], settings.options_of(name))(
        words, settings.agents.latent, settings=settings.channel
    )
