"""Finds the keys that a user changed and a run does not read.

A world, encoder, game or channel that a user added is taken to read all of its keys.
"""

import dataclasses
import logging
from collections.abc import Iterator, Sequence

from ctd_jax.config import nearest_recipe
from ctd_jax.settings import RAVEN, Settings, flatten

WORLDS = ("thing", "shape", "mnist", "coco", "qrc", "custom")
LSTM_CHANNELS = ("gumbel", "quantized", "reinforce")
CHANNELS = ("codebook", *LSTM_CHANNELS, "continuous", "silent")

# Whether a rule applies, the keys that are then unread, and why. A bare name has the section of the one before it.
Rule = tuple[bool, str, str]


def warn_of_unread(runs: Sequence[Settings], regimes: Sequence[str] = (), inputs: str = "") -> None:
    """`regimes` and `inputs`, the kind of input, are what the data allow and are, once that is known."""
    lines = []
    for settings in runs:
        values, recipe = flatten(dataclasses.asdict(settings)), nearest_recipe(settings)
        reasons = unread_keys(settings, regimes, inputs)
        lines += [f"{key} has no effect, since {reasons[key]}" for key in reasons if values[key] != recipe[key]]
    for line in dict.fromkeys(lines):
        logging.getLogger(__name__).warning("warning: %s.", line)


def unread_keys(settings: Settings, regimes: Sequence[str] = (), inputs: str = "") -> dict[str, str]:
    """Returns each key that makes no difference to this run, with the reason."""
    regimes = regimes or settings.regime_names
    rules = [*_of_channel(settings), *_of_raven(settings)]
    if settings.world != RAVEN:
        rules = [*_of_channel(settings), *_of_data(settings, inputs), *_of_agents(settings, inputs)]
        rules += [*_of_regimes(settings, regimes), *_of_rounds(settings)]
    reasons: dict[str, str] = {}
    for applies, keys, reason in rules:
        section = ""
        for name in keys.split() if applies else ():
            section, _, name = name.rpartition(".") if "." in name else (section, "", name)
            reasons.setdefault(f"{section}.{name}", reason)
    return reasons


def _of_data(settings: Settings, inputs: str) -> Iterator[Rule]:
    world = settings.world
    known, why = world in WORLDS, f"the world is {world}"
    yield known and world != "mnist", "data.blank_digit shift", why
    yield known and world not in ("mnist", "coco"), "data.mirror_distractors", why
    yield known and world != "coco", "data.backbone", why
    yield known and world != "custom", "data.attributes image_size", why
    yield world == "custom" and inputs in ("concepts", "arrays"), "data.image_size", "the data have no pictures"
    own_splits = world == "coco" or (world == "custom" and inputs in ("pictures", "arrays"))
    yield own_splits, "data.strict_holdout", "these objects are always withheld with their phrases"


def _of_agents(settings: Settings, inputs: str) -> Iterator[Rule]:
    encoder, channel = settings.agents.encoder, settings.channel.kind
    vectors = inputs in ("concepts", "photographs") or (inputs == "arrays" and settings.world == "custom")
    yield encoder == "mlp", "agents.layers positions convolution", "the encoder is mlp"
    yield encoder == "auto" and vectors, "agents.layers positions convolution", "the inputs are not pictures"
    yield encoder == "conv4", "agents.layers positions", "the encoder is conv4"
    yield settings.game.kind == "recon", "agents.similarity logit_scale lstm_logit_scale", "the game is recon"
    yield channel in LSTM_CHANNELS, "agents.logit_scale", f"the channel {channel} takes agents.lstm_logit_scale"
    yield channel in ("codebook", "continuous"), "agents.lstm_logit_scale", f"the channel is {channel}"


def _of_channel(settings: Settings) -> Iterator[Rule]:
    own = settings.channel
    known, why = own.kind in CHANNELS, f"the channel is {own.kind}"
    codebook = "channel.distance restarts dead_usage usage_decay beta1 beta2 ema stop_below merge_cosine split_cosine"
    yield known and own.kind != "codebook", codebook, why
    yield known and own.kind not in LSTM_CHANNELS, "channel.hidden embedding end_token", why
    yield known and own.kind != "gumbel", "channel.temperature", why
    yield known and own.kind != "reinforce", "channel.entropy_bonus", why
    yield own.kind in ("continuous", "silent"), "channel.num_words message_length training.continuous_share", why
    if own.kind == "codebook":
        adapts = own.adaptive_vocabulary
        yield not own.adaptive_length, "channel.stop_below", "channel.adaptive_length is off"
        yield not adapts, "channel.merge_cosine split_cosine", "channel.adaptive_vocabulary is off"
        yield adapts, "channel.restarts", "channel.adaptive_vocabulary takes its place"
        yield not adapts and own.restarts != "dead", "channel.dead_usage", f"channel.restarts is {own.restarts}"


def _of_regimes(settings: Settings, regimes: Sequence[str]) -> Iterator[Rule]:
    names, why = set(regimes), f"the run scores only {', '.join(regimes)}"
    composite = "data.mixed_lengths mirror_distractors evaluation.all_phrases compose.targets"
    yield names == {"D"}, f"{composite} channel.message_length repeats adaptive_length stop_below", why
    yield not names & {"CtD", "C/D"}, "compose.steps validations rounds sender_pool receiver_pool", why
    yield "CtD" not in names, "compose.learning_rate load", why
    yield names == {"C/D"}, "compose.init_from", why
    targets = " targets" * (settings.world != "coco")  # There it also picks the categories.
    decomposing = "decompose.rounds sender_pool receiver_pool"
    yield names == {"C/D"}, f"{decomposing}{targets} data.strict_holdout blank_digit training.balanced", why
    if settings.compose.init_from:
        why = "compose.init_from takes the place of DECOMPOSE"
        yield True, f"{decomposing}{targets * ('D' not in names)} training.balanced", why
        yield "C/D" not in names, "decompose.steps learning_rate validations training.continuous_share", why
        trains = "training.pooled schedule clip_norm weight_decay select_by evaluation.validation_rounds"
        trains += " data.shift channel.restarts dead_usage usage_decay beta1 beta2 ema temperature entropy_bonus"
        yield not names & {"CtD", "C/D"}, trains, "the run trains nothing"


def _of_rounds(settings: Settings) -> Iterator[Rule]:
    game, pools = settings.game.kind, "decompose.sender_pool receiver_pool compose.sender_pool receiver_pool"
    yield not settings.training.pooled, f"{pools} training.balanced", "training.pooled is off"
    if game in ("ref", "recon"):
        why = f"the sender of the game {game} sees one target"
        yield True, "decompose.sender_pool compose.sender_pool training.balanced", why
        yield settings.world != "coco", "decompose.targets compose.targets", why
    yield settings.data.mixed_lengths, "compose.sender_pool", "with mixed lengths each round has its own targets"


def _of_raven(settings: Settings) -> Iterator[Rule]:
    kind = settings.channel.kind
    why = f"the channel is {kind}"
    yield kind != "codebook", "agents.latent logit_scale decompose.targets", why
    yield kind != "reinforce", "raven.hidden samples", why
    first_stage = "decompose.steps learning_rate rounds targets validations"
    yield kind == "silent", f"{first_stage} compose.load", why
    yield bool(settings.compose.init_from), first_stage, "compose.init_from takes the place of the first stage"
