"""The keys that the shipped channels and a population do not read, in any system. Imports no JAX."""

from collections.abc import Iterator

from ctd_jax.config.systems import Rule
from ctd_jax.settings import Settings, registry

LSTM_CHANNELS = ("gumbel", "quantized", "reinforce")
CHANNELS = ("codebook", *LSTM_CHANNELS, "continuous", "silent")


def shipped(settings: Settings, key: str) -> str:
    """Returns the name of the part that `key` picks, or nothing if it is a user's, which may read any key."""
    name = dict(settings.parts).get(key, "")
    return "" if registry.added(key, name) else name


def of_channel(settings: Settings) -> Iterator[Rule]:
    own = settings.channel_in_use
    if shipped(settings, "channel.kind") not in CHANNELS:
        return
    why = f"the channel is {own.kind}"
    codebook = "channel.distance restarts dead_usage usage_decay beta1 beta2 ema stop_below merge_cosine split_cosine"
    yield own.kind != "codebook", codebook, why
    yield own.kind not in LSTM_CHANNELS, "channel.hidden embedding end_token network length_cost", why
    yield not own.end_token and settings.world != "raven", "channel.length_cost", "channel.end_token is off"
    yield own.kind == "codebook" and not own.roles, "channel.shuffle", "the codebook's receiver reads a bag of words"
    factors = " ".join(f"{stage}.temperature_factor" for stage in ("decompose", "compose", "scratch"))
    yield own.kind != "gumbel", f"channel.temperature {factors}", why
    yield own.kind != "reinforce", "channel.entropy_bonus diversity_bonus baseline_decay", why
    yield (
        own.kind in ("continuous", "silent"),
        "channel.num_words message_length noise drop shuffle training.continuous_share evaluation.curves",
        why,
    )
    if own.kind == "codebook":
        adapts = own.adaptive_vocabulary
        yield not own.adaptive_length, "channel.stop_below", "channel.adaptive_length is off"
        yield not adapts, "channel.merge_cosine split_cosine", "channel.adaptive_vocabulary is off"
        yield adapts, "channel.restarts", "channel.adaptive_vocabulary takes its place"
        yield not adapts and own.restarts != "dead", "channel.dead_usage", f"channel.restarts is {own.restarts}"


def of_population(settings: Settings) -> Iterator[Rule]:
    own = settings.population
    resets = "population.reset staggered reset_optimisers lesson_steps lesson_rounds"
    yield own.sizes == (1, 1), "population.pairs", "there is one pair"
    yield own.senders == 1, "population.imitation", "there is one sender"
    yield not own.reset_every, resets, "population.reset_every is 0"
    yield own.reset == "receivers", "population.lesson_steps lesson_rounds", "population.reset replaces no sender"
    yield not own.lesson_steps, "population.lesson_rounds", "population.lesson_steps is 0"
    yield (
        set(own.reset_intervals.values()) == {own.reset_every},
        "population.staggered",
        "one member takes its turn alone",
    )
    longest = settings.decompose.steps + settings.compose.steps
    longest = longest if "C/D" in settings.regime_names else max(settings.decompose.steps, settings.compose.steps)
    late = not settings.curriculum and min(own.reset_intervals.values(), default=-1) >= longest
    yield late, f"{resets} reset_every", "every stage ends before the first reset"
