"""Every section of the config, with each key's type, default and range. docs/config.md explains them."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace

from ctd_jax.errors import UserError
from ctd_jax.settings.options import NO_KEY, one_of, tunable, within
from ctd_jax.settings.reading import Run, When, is_set, reads

OWNERS = ("sender", "receiver", "codebook")
OPENINGS = ("repeats", "adaptive_length", "adaptive_vocabulary", "send_indices")


@dataclass(frozen=True)
class DataSettings:
    source: str = ""
    seed: int = within(0, 0, 2**31 - 1)
    strict_holdout: bool = False
    mirror_distractors: bool = False
    blank_digit: bool = False
    concept_per_place: bool = False
    mixed_lengths: bool = False
    shift: int = within(2, 0, 8)
    backbone: str = ""
    attributes: str = ""
    image_size: int = within(48, 16, 512)
    jitter: float = within(0.0, 0, 3)
    pattern: str = ""
    image_column: str = ""
    group: str = ""
    split: str = ""
    bins: str = ""
    features: str = ""
    tags: str = ""
    values: str = "8,4"
    held_out: float = within(0.2, 0, 0.9)
    power_law: float = within(0.0, 0, 10)
    labels_optional: bool = field(default=False, metadata=NO_KEY)  # So it is without an oracle.
    wide_input: bool = False
    missing: str = "auto"
    empty_tags: str = one_of("auto", "none", "unknown")
    sheet: str = ""
    split_mirrors: bool = False


@dataclass(frozen=True)
class GameSettings:
    kind: str = "mref"
    distractors: int = within(20, 1, 1000)


@dataclass(frozen=True)
class AgentSettings:
    kind: str = "standard"
    encoder: str = "mlp"
    layers: str = "4/2/16,3/2/32,3/2/64"
    positions: bool = False
    hidden: int = within(128, 0, 16384)
    latent: int = within(64, 1, 16384)
    centre: bool = True
    similarity: str = one_of("cosine", "dot")
    logit_scale: float = tunable(10.0, 0)
    lstm_logit_scale: float = tunable(10.0, 0)
    self_check: float = tunable(0.0, 0, 100)
    convolution: str = one_of("auto", "direct", "patches", "native")

    @property
    def blocks(self) -> list[tuple[int, ...]]:
        """Kernel, stride and channels of each layer of the strided encoder."""
        return [tuple(map(int, layer.split("/"))) for layer in self.layers.split(",")]


@dataclass(frozen=True)
class ChannelSettings:
    kind: str = "codebook"
    num_words: int = within(0, 0, 65536)
    message_length: int = within(0, 0, 256)
    distance: str = one_of("cosine", "l2")
    restarts: str = one_of("dead", "C-CB", "P-CB")
    dead_usage: float = tunable(0.3, 0, 1)
    usage_decay: float = tunable(0.95, 0, 0.9999)
    beta1: float = tunable(1.0, 0)
    beta2: float = tunable(0.25, 0)
    ema: bool = False
    repeats: bool = False
    adaptive_length: bool = False
    stop_below: float = tunable(0.55, 0, 1)
    adaptive_vocabulary: bool = False
    merge_cosine: float = tunable(0.85, -1, 1)
    split_cosine: float = tunable(0.7, -1, 1)
    send_indices: bool = False
    roles: bool = False
    hidden: int = within(100, 1, 16384)
    embedding: int = within(32, 1, 16384)
    end_token: bool = False
    temperature: float = tunable(1.0, 1e-3)
    entropy_bonus: float = tunable(0.2, 0)
    diversity_bonus: float = tunable(0.0, 0)
    baseline_decay: float = tunable(0.9, 0, 1)
    network: str = one_of("lstm", "gru", "transformer")
    length_cost: float = tunable(0.0, 0)
    noise: float = tunable(0.0, 0, 1)
    drop: float = tunable(0.0, 0, 1)
    shuffle: float = tunable(0.0, 0, 1)

    @property
    def openings(self) -> list[str]:
        """The keys in use that take the codebook beyond the paper."""
        return [key for key in OPENINGS if getattr(self, key)]


@dataclass(frozen=True)
class StageSettings:
    steps: int = within(1000, 0, 10**9)
    learning_rate: float = tunable(3e-3, 0)
    rounds: int = within(64, 1, 8192)
    targets: int = within(20, 1, 1000)
    sender_pool: int = within(192, 1, 65536)
    receiver_pool: int = within(192, 2, 65536)
    validations: int = within(8, 1, 100_000)
    _: KW_ONLY
    freeze: str = ""
    temperature_factor: float = tunable(1.0, 0.001, 1000)


@dataclass(frozen=True)
class DecomposeSettings(StageSettings):
    oracle: bool = True


@dataclass(frozen=True)
class DiscoverySettings:
    method: str = one_of("attributes", "k-means", "autoencoder")
    concepts: int = within(0, 0, 1000)
    labels: int = within(0, 0)
    rank: int = within(0, 0, 2048)
    crispness: float = within(0.6, 0, 1)
    whiten: bool = True
    sparsity: float = within(1.0, 0)
    objects: int = within(10_000, 10, 100_000)
    seed: int = within(0, 0, 2**31 - 1)

    def rank_for(self, cap: int) -> int:
        """The principal components to keep, for at most `cap` concepts."""
        return self.rank or -(-4 * cap // 3)


@dataclass(frozen=True)
class ComposeSettings(StageSettings):
    init_from: str = ""
    load: str = one_of("all", "codebook", "encoder")


@dataclass(frozen=True)
class ScratchSettings:
    """C/D's recipe, as multiples of the keys that it takes from the two stages and the channel."""

    rate_factor: float = tunable(1.0, 0, 1000)
    rounds_factor: float = within(1.0, 0.001, 1000)
    pool_factor: float = within(1.0, 0.001, 1000)
    temperature_factor: float = tunable(1.0, 0.001, 1000)

    def batch(self, compose: ComposeSettings) -> ComposeSettings:
        """Returns COMPOSE's batch with C/D's rounds and sender's pool."""
        rounds, pool = compose.rounds * self.rounds_factor, compose.sender_pool * self.pool_factor
        return replace(compose, rounds=max(1, round(rounds)), sender_pool=max(1, round(pool)))


@dataclass(frozen=True)
class TrainingSettings:
    pooled: bool = True
    balanced: bool = False
    schedule: str = one_of("cosine", "constant")
    clip_norm: float = tunable(1.0, 0)
    weight_decay: float = tunable(0.0, 0)
    continuous_share: float = tunable(0.0, 0, 0.6)
    select_by: str = one_of("accuracy", "ranking", "combined", "task", "codebook", "last")
    seed_batching: str = one_of("auto", "vectorised", "sequential")
    seeds_at_once: int = within(0, 0)
    save_seconds: float = within(60.0, 0)
    deterministic: bool = False
    allow_changed_code: bool = False

    def overfills_pools(self, batch: StageSettings) -> bool:
        """Whether some round of `batch` would lack a target in a pool."""
        return self.pooled and batch.rounds > min(batch.sender_pool, batch.receiver_pool)

    def check_pools(self, name: str, batch: StageSettings) -> None:
        if self.overfills_pools(batch):
            raise UserError(
                f"{name}.rounds is {batch.rounds}, but every round needs a target in each pool; "
                f"raise {name}.sender_pool and {name}.receiver_pool to at least that."
            )


def _members(text: str, holds: Callable[["PopulationSettings"], object]) -> When:
    return When(text, lambda run: holds(run.settings.population))


def _resets_in_time(run: Run) -> bool:
    return min(run.settings.population.reset_intervals.values(), default=0) < run.longest_stage


_IN_TIME = When("a stage goes on past the first reset", _resets_in_time)
_RESETS = is_set("population.reset_every"), _IN_TIME
_NEW_SENDERS = *_RESETS, _members("population.reset replaces senders", lambda keys: keys.reset != "receivers")
_TURNS = _members("several members take turns", lambda keys: max(keys.reset_sizes.values()) > 1)


@reads(population="senders receivers")
@reads(population="reset_every", when=_IN_TIME)
@reads(population="pairs", when=_members("there are several pairs", lambda keys: keys.sizes != (1, 1)))
@reads(population="imitation", when=_members("there are several senders", lambda keys: keys.senders > 1))
@reads(population="reset reset_optimisers", when=_RESETS)
@reads(population="staggered", when=(*_RESETS, _TURNS))
@reads(population="lesson_steps", when=_NEW_SENDERS)
@reads(population="lesson_rounds", when=(*_NEW_SENDERS, is_set("population.lesson_steps")))
@dataclass(frozen=True)
class PopulationSettings:
    """The keys of the section `population`, which a `Stage` may have its own of.

    >>> PopulationSettings(senders=2, receivers=3, pairs=0).pairs_per_step
    6
    """

    senders: int = within(1, 1, 256)
    receivers: int = within(1, 1, 256)
    pairs: int = within(1, 0)
    imitation: float = tunable(0.0, 0)
    reset_every: int = within(0, 0)
    reset: str = one_of("receivers", "senders", "both")
    staggered: bool = False
    reset_optimisers: bool = False
    lesson_steps: int = within(0, 0, 10**6)
    lesson_rounds: int = within(1000, 1, 10**9)

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of senders and of receivers."""
        return self.senders, self.receivers

    @property
    def pairs_per_step(self) -> int:
        """The key `pairs`, where 0 stands for all."""
        return self.pairs or self.senders * self.receivers

    @property
    def reset_sizes(self) -> dict[str, int]:
        """The number of members, for the `sender` and the `receiver` if the key `reset` names them."""
        return {
            name: size for name, size in zip(OWNERS, self.sizes, strict=False) if self.reset in (f"{name}s", "both")
        }

    @property
    def reset_intervals(self) -> dict[str, int]:
        """The steps from one reset to the next, for the `sender` and the `receiver` if they have any."""
        sizes = self.reset_sizes if self.reset_every else {}
        return {name: self.reset_every // size if self.staggered else self.reset_every for name, size in sizes.items()}

    def check(self, name: str) -> None:
        """Raises `UserError` for keys that do not fit together. `name` is the section's."""
        if self.pairs > self.senders * self.receivers:
            raise UserError(
                f"{name}.pairs is {self.pairs}, of {self.senders * self.receivers}; give no more, or 0 for all."
            )
        for owner, size in zip(OWNERS, self.sizes, strict=False):
            if self.staggered and owner in self.reset_intervals and self.reset_every % size:
                raise UserError(
                    f"{name}.reset_every is {self.reset_every}; to stagger {size} {owner}s, give a multiple of {size}."
                )


@dataclass(frozen=True)
class EvaluationSettings:
    split: str = one_of("test", "validation")
    all_phrases: bool = False
    rounds: int = within(1000, 2, 100_000)
    validation_rounds: int = within(1000, 1, 100_000)
    curves: str = ""
    reuse: int = within(1, 1, 1000)
