"""The keys that a run of CtD does not read. Imports no JAX."""

from collections.abc import Iterator, Sequence

from ctd_jax.config.systems import Rule
from ctd_jax.config.unread_rules import LSTM_CHANNELS, shipped
from ctd_jax.settings import Settings

WORLDS = ("thing", "shape", "mnist", "coco", "qrc", "custom", "values", "relations")
SCRATCH = "scratch.rate_factor rounds_factor pool_factor temperature_factor"


def rules(settings: Settings, regimes: Sequence[str], inputs: str) -> Iterator[Rule]:
    """A user's curriculum is taken to read the keys of both stages."""
    yield from _of_data(settings, inputs)
    yield from _of_agents(settings, inputs)
    yield from () if settings.curriculum else _of_regimes(settings, regimes)
    yield from _of_rounds(settings)
    yield from _of_discovery(settings)


def _of_data(settings: Settings, inputs: str) -> Iterator[Rule]:
    world = shipped(settings, "world")
    known, why = world in WORLDS, f"the world is {world}"
    yield known and world != "mnist", "data.blank_digit shift concept_per_place split_mirrors", why
    yield known and world != "thing", "data.wide_input", why
    yield known and world != "values", "data.values held_out", why
    if world == "values":
        yield "," not in settings.data.values, "data.held_out", "there is one attribute"
        yield (
            "," not in settings.data.values or not settings.data.held_out,
            "data.strict_holdout",
            "nothing is held out",
        )
    yield known and world not in ("mnist", "coco"), "data.mirror_distractors", why
    yield known and world not in ("coco", "custom"), "data.backbone", why
    yield (
        known and world not in ("mnist", "shape", "relations"),
        "evaluation.reuse",
        f"an object of {world} always looks the same",
    )
    yield (
        known and world != "custom",
        "data.attributes image_size jitter pattern image_column group split bins features tags"
        " missing empty_tags sheet",
        why,
    )
    yield (
        world == "custom" and inputs in ("concepts", "arrays"),
        "data.image_size jitter backbone",
        "the data have no pictures",
    )
    yield (
        world == "custom" and bool(settings.data.backbone),
        "data.image_size jitter",
        "the backbone reads the pictures",
    )
    always_strict = world in ("coco", "custom")
    yield always_strict, "data.strict_holdout", "these objects are always withheld with their phrases"


def _of_agents(settings: Settings, inputs: str) -> Iterator[Rule]:
    encoder, channel = shipped(settings, "agents.encoder"), shipped(settings, "channel.kind")
    vectors = inputs in ("concepts", "photographs") or (inputs == "arrays" and settings.world in ("custom", "thing"))
    yield encoder == "mlp", "agents.layers positions convolution", "the encoder is mlp"
    yield encoder == "auto" and vectors, "agents.layers positions convolution", "the inputs are not pictures"
    yield settings.channel.roles, "agents.positions", "channel.roles tells places apart"
    yield encoder == "conv4", "agents.layers positions", "the encoder is conv4"
    yield (
        shipped(settings, "game.kind") == "recon",
        "agents.similarity logit_scale lstm_logit_scale",
        "the game is recon",
    )
    yield channel in LSTM_CHANNELS, "agents.logit_scale", f"the channel {channel} takes agents.lstm_logit_scale"
    yield channel in ("codebook", "continuous"), "agents.lstm_logit_scale", f"the channel is {channel}"


def _of_regimes(settings: Settings, regimes: Sequence[str]) -> Iterator[Rule]:
    names, why = set(regimes), f"the run scores only {', '.join(regimes)}"
    composite = "data.mixed_lengths mirror_distractors evaluation.all_phrases compose.targets"
    yield names == {"D"}, f"{composite} channel.repeats adaptive_length stop_below", why
    yield names == {"D"} and settings.has_oracle, "channel.message_length", why
    yield not names & {"CtD", "C/D"}, "compose.steps validations rounds sender_pool receiver_pool", why
    yield "C/D" not in names, SCRATCH, why
    yield "CtD" not in names, "compose.learning_rate load freeze temperature_factor", why
    yield names == {"C/D"}, "compose.init_from", why
    targets = " targets" * (settings.world != "coco")  # There it also picks the categories.
    decomposing = "decompose.rounds sender_pool receiver_pool temperature_factor"
    yield names == {"C/D"}, f"{decomposing}{targets} data.strict_holdout blank_digit training.balanced", why
    if settings.compose.init_from:
        why = "compose.init_from takes the place of DECOMPOSE"
        yield True, f"{decomposing}{targets * ('D' not in names)} training.balanced", why
        yield "C/D" not in names, "decompose.steps learning_rate validations freeze training.continuous_share", why
        trains = "training.pooled schedule clip_norm weight_decay select_by evaluation.validation_rounds curves"
        trains += " agents.self_check data.jitter shift"
        trains += " channel.restarts dead_usage usage_decay beta1 beta2 ema temperature entropy_bonus diversity_bonus"
        trains += " baseline_decay length_cost data.power_law population.senders receivers pairs imitation reset_every"
        yield not names & {"CtD", "C/D"}, trains, "the run trains nothing"


def _of_rounds(settings: Settings) -> Iterator[Rule]:
    game, pools = (
        shipped(settings, "game.kind"),
        "decompose.sender_pool receiver_pool compose.sender_pool receiver_pool scratch.pool_factor",
    )
    yield (
        not settings.training.pooled,
        f"{pools} training.balanced" + " agents.self_check" * (game != "diff"),
        "training.pooled is off",
    )
    if game == "li-bowling":
        own = "agents.encoder hidden latent centre similarity lstm_logit_scale channel.embedding"
        yield (
            True,
            f"{own} {pools} training.pooled continuous_share",
            "the game li-bowling has its own agents and rounds",
        )
    if game in ("ref", "recon", "li-bowling"):
        why = f"the sender of the game {game} sees one target"
        yield True, "decompose.sender_pool compose.sender_pool scratch.pool_factor", why
        yield True, "training.balanced agents.self_check", why
        yield settings.world != "coco", "decompose.targets compose.targets", why
    why = "with mixed lengths each round has its own targets"
    yield settings.data.mixed_lengths, "compose.sender_pool scratch.pool_factor", why


def _of_discovery(settings: Settings) -> Iterator[Rule]:
    own = settings.discovery
    method = "attributes" if own.labels else own.method
    yield (
        settings.has_oracle,
        "discovery.method concepts labels rank crispness whiten sparsity objects seed",
        "decompose.oracle is on",
    )
    yield not settings.has_oracle, "data.strict_holdout", "without an oracle held-out objects are always withheld"
    yield bool(own.labels), "discovery.method", "labels spread along attributes"
    yield method == "attributes", "discovery.whiten", "discovery.method is attributes"
    yield method != "attributes", "discovery.crispness", f"discovery.method is {method}"
    yield method != "autoencoder", "discovery.sparsity", f"discovery.method is {method}"
