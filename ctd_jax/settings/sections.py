"""The sections of the config about agents and their training, with each key's type, default, range and meaning.

docs/tools/generate.py makes docs/reference/config.md from these. A link may name a page without its folder.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace

from ctd_jax.errors import UserError
from ctd_jax.settings.options import one_of, tunable, within
from ctd_jax.settings.reading import Run, When, is_set, reads

OWNERS = ("sender", "receiver", "codebook")
OPENINGS = ("repeats", "adaptive_length", "adaptive_vocabulary", "send_indices")


@dataclass(frozen=True)
class GameSettings:
    kind: str = "mref"
    """`mref`, `ref`, `diff`, `recon`, `attributes`, `naming` or `li-bowling`. [Method](method.md#games) describes
    them."""
    distractors: int = within(20, 1, 1000)
    """Distractors per scored round. A pooled training round uses all in the pool."""


@dataclass(frozen=True)
class AgentSettings:
    kind: str = "standard"
    """[Agents of your own](extending.md#agents-on-a-world) in place of the game's: an entry of
    `ctd_jax.agents.AGENTS`."""
    encoder: str = "mlp"
    """`mlp`, `strided`, `conv4`, or `auto`: strided for images and otherwise mlp. `standardised` is `auto` with vectors
    scaled to mean 0 and variance 1."""
    layers: str = "4/2/16,3/2/32,3/2/64"
    """Kernel/stride/channels of each `strided` layer."""
    positions: bool = False
    """`strided` adds row and column means to its global maximum."""
    hidden: int = within(128, 0, 16384)
    """Width of the hidden layer before the latent; 0 leaves it out."""
    latent: int = within(64, 1, 16384)
    """Size of latents and code words."""
    centre: bool = True
    """Subtracts the mean encoding."""
    similarity: str = one_of("cosine", "dot")
    """How the receiver compares a meaning with a candidate: `cosine` or `dot`."""
    logit_scale: float = tunable(10.0, 0)
    """Multiplies that similarity."""
    lstm_logit_scale: float = tunable(10.0, 0)
    """Takes its place for Gumbel, quantized and REINFORCE, whose words merge when it is high."""
    self_check: float = tunable(0.0, 0, 100)
    """Weight of the sender's [self-check](beyond.md#a-sender-that-checks-itself). `custom:codebook` has 1."""
    convolution: str = one_of("auto", "direct", "patches", "native")
    """`direct`, `patches` or `native`, with the same parameters. `auto` takes the first that [suits the
    machine](architecture.md#the-direct-convolution)."""

    @property
    def blocks(self) -> list[tuple[int, ...]]:
        """Kernel, stride and channels of each layer of the strided encoder."""
        return [tuple(map(int, layer.split("/"))) for layer in self.layers.split(",")]


@dataclass(frozen=True)
class ChannelSettings:
    kind: str = "codebook"
    """`codebook`, `gumbel`, `quantized`, `reinforce`, `continuous` or [`predicates`](naming.md)."""
    num_words: int = within(0, 0, 65536)
    """The vocabulary; 0 gives one word per concept, or a cap of two if the vocabulary adapts. `quantized` rounds up to
    a power of two."""
    message_length: int = within(0, 0, 256)
    """Words per composite message; 0 gives the phrase's length, or a cap of twice that if the length adapts."""
    distance: str = one_of("cosine", "l2")
    """Codebook: `cosine` or `l2`."""
    restarts: str = one_of("dead", "C-CB", "P-CB")
    """Codebook: `dead` moves unused words, `C-CB` is equations 9–11, `P-CB` does nothing."""
    dead_usage: float = tunable(0.3, 0, 1)
    """A word is dead below this fraction of an even share."""
    usage_decay: float = tunable(0.95, 0, 0.9999)
    """γ of equation 9, and the decay of EMA updates."""
    beta1: float = tunable(1.0, 0)
    """Weight of the codebook loss beside the task loss."""
    beta2: float = tunable(0.25, 0)
    """Weight of the commitment term within it."""
    ema: bool = False
    """Words follow a moving average of their latents in place of the dictionary term."""
    repeats: bool = False
    """Codebook: a message may say a word more than once."""
    adaptive_length: bool = False
    """Codebook and predicates: the sender chooses when to stop."""
    stop_below: float = tunable(0.55, 0, 1)
    """With `channel.adaptive_length`, it stops when less than this share of the next word is left to explain."""
    adaptive_vocabulary: bool = False
    """Codebook: words split, merge and retire, in place of `channel.restarts`."""
    merge_cosine: float = tunable(0.85, -1, 1)
    """In an adaptive vocabulary, words more alike than this merge."""
    split_cosine: float = tunable(0.7, -1, 1)
    """In an adaptive vocabulary, a latent this unlike every word gets a new one."""
    send_indices: bool = False
    """Codebook: the receiver gets word ids, and learns its own embeddings."""
    roles: bool = False
    """Codebook: each stretch of a message is about one [role](roles.md)."""
    hidden: int = within(100, 1, 16384)
    """The width of `channel.network`; for a Transformer, a multiple of 4."""
    embedding: int = within(32, 1, 16384)
    """The size of that network's embeddings of tokens."""
    end_token: bool = False
    """That network's messages may end early."""
    temperature: float = tunable(1.0, 1e-3)
    """Gumbel: the temperature of its relaxed samples."""
    entropy_bonus: float = tunable(0.2, 0)
    """REINFORCE: weight of the entropy of each word's choice."""
    diversity_bonus: float = tunable(0.0, 0)
    """REINFORCE: weight of the entropy of a whole batch's words, which [keeps them all in
    use](recipes.md#networks-and-reinforce)."""
    baseline_decay: float = tunable(0.9, 0, 1)
    """REINFORCE: how much of its running mean of the loss a batch leaves in place. 1 gives the mean of all batches so
    far."""
    network: str = one_of("lstm", "gru", "transformer")
    """What says and reads the words of Gumbel, quantized and REINFORCE: `lstm`, `gru` or `transformer`."""
    length_cost: float = tunable(0.0, 0)
    """With an end token, added to the sender's loss for each word."""
    noise: float = tunable(0.0, 0, 1)
    """The chance that a word is [replaced by another](populations.md#noise), in training and in scoring."""
    drop: float = tunable(0.0, 0, 1)
    """The chance that a word is dropped."""
    shuffle: float = tunable(0.0, 0, 1)
    """The chance that a message's words arrive in a random order."""

    @property
    def openings(self) -> list[str]:
        """The keys in use that take the codebook beyond the paper."""
        return [key for key in OPENINGS if getattr(self, key)]


@dataclass(frozen=True)
class StageSettings:
    steps: int = within(1000, 0, 10**9)
    """Optimiser steps. A multiple of 50 runs fastest."""
    learning_rate: float = tunable(3e-3, 0)
    """The optimiser's, at its peak. At 0 no parameter moves, but running statistics do."""
    rounds: int = within(64, 1, 8192)
    """Rounds per step."""
    targets: int = within(20, 1, 1000)
    """Targets that the sender sees: exactly so many when scoring, at most so many in a pool."""
    sender_pool: int = within(192, 1, 65536)
    """Objects that the sender encodes per step."""
    receiver_pool: int = within(192, 2, 65536)
    """The same for the receiver."""
    validations: int = within(8, 1, 100_000)
    """Validations after the one at step 0."""
    _: KW_ONLY
    freeze: str = ""
    """Any of `sender`, `receiver` and `codebook`, between commas. Their parameters and statistics stay exactly as they
    start."""
    temperature_factor: float = tunable(1.0, 0.001, 1000)
    """Gumbel's temperature in this stage, as a multiple of `channel.temperature`."""
    patience: int = within(0, 0, 10**9)
    """A seed stops once its validation loss has not improved for so many steps, and `steps` is only a cap. At 0 it
    takes them all."""
    final_decay: float = within(0.0, 0)
    """With `patience`, a seed first [goes on once more](naming.md#when-training-stops) with this weight decay, unless
    it is 0."""


@dataclass(frozen=True)
class DecomposeSettings(StageSettings):
    oracle: bool = True
    """Labels choose the targets. Otherwise both stages train on [found concepts](#discovery)."""


@dataclass(frozen=True)
class ComposeSettings(StageSettings):
    init_from: str = ""
    """Another run's folder, whose DECOMPOSE checkpoint this run uses in place of its own."""
    load: str = one_of("all", "codebook", "encoder")
    """What COMPOSE inherits: `all`, the `codebook` alone or, in rule-RAVEN, the sender's `encoder` alone."""


@dataclass(frozen=True)
class ScratchSettings:
    """C/D's recipe, as multiples of the keys that it takes from the two stages and the channel."""

    rate_factor: float = tunable(1.0, 0, 1000)
    """C/D's learning rate, as a multiple of `decompose.learning_rate`."""
    rounds_factor: float = within(1.0, 0.001, 1000)
    """Its rounds per step, as a multiple of `compose.rounds`. Fewer rounds share the pool, so each has more targets."""
    pool_factor: float = within(1.0, 0.001, 1000)
    """Its sender's pool, as a multiple of `compose.sender_pool`."""
    temperature_factor: float = tunable(1.0, 0.001, 1000)
    """Its Gumbel temperature, as a multiple of `channel.temperature`."""
    steps_factor: int = within(1, 1, 1000)
    """Its steps, as a multiple of those of both stages. The default recipes with Muon give it more than CtD has."""
    share_factor: float = within(1.0, 0, 1)
    """Its continuous start, as a multiple of `training.continuous_share`."""

    def batch(self, compose: ComposeSettings) -> ComposeSettings:
        """Returns COMPOSE's batch with C/D's rounds and sender's pool."""
        rounds, pool = compose.rounds * self.rounds_factor, compose.sender_pool * self.pool_factor
        return replace(compose, rounds=max(1, round(rounds)), sender_pool=max(1, round(pool)))


@dataclass(frozen=True)
class TrainingSettings:
    pooled: bool = True
    """A step's rounds share a pool of images. Otherwise each has its own."""
    balanced: bool = False
    """DECOMPOSE's pools mix the concepts evenly. In the game `naming`, common combinations count for less."""
    optimiser: str = one_of("adam", "muon")
    """`adam`, or [`muon`](recipes.md#muon), which needs fewer steps."""
    schedule: str = one_of("cosine", "constant", "cycles")
    """`cosine`, after a warm-up over 5% of the steps; `constant`; or `cycles`, a cosine that starts again every 100
    steps."""
    clip_norm: float = tunable(1.0, 0)
    """Largest gradient norm; 0 turns clipping off."""
    weight_decay: float = tunable(0.0, 0)
    """Decoupled, as in AdamW, and on every parameter that is not frozen."""
    continuous_share: float = tunable(0.0, 0, 0.6)
    """Share of a cold start on a continuous channel."""
    select_by: str = one_of("accuracy", "ranking", "combined", "task", "codebook", "last")
    """What [picks each seed's state](method.md#selection): `accuracy`, `ranking`, `combined`, `task`, `codebook` or
    `last`."""
    seed_batching: str = one_of("auto", "vectorised", "sequential")
    """How a device runs its seeds: `vectorised` or `sequential`; `auto` is sequential on CPU."""
    seeds_at_once: int = within(0, 0)
    """Seeds that a process trains at a time; 0 takes as many as [fit in memory](scale.md#devices)."""
    save_seconds: float = within(60.0, 0)
    """Time between the snapshots that a killed run resumes from."""
    deterministic: bool = False
    """Makes a GPU run repeat and resume bit for bit, at some cost in speed. A CPU run always does. Untried on a GPU."""
    allow_changed_code: bool = False
    """Lets a run go on although you have edited a part of your own since it began."""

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
    """How many senders train together."""
    receivers: int = within(1, 1, 256)
    """How many receivers train together."""
    pairs: int = within(1, 0)
    """Different pairs that play in each step; 0 takes all."""
    imitation: float = tunable(0.0, 0)
    """Weight of the loss by which a sender imitates a better one."""
    reset_every: int = within(0, 0)
    """A member is replaced by a new one after so many steps of a stage; 0 is never."""
    reset: str = one_of("receivers", "senders", "both")
    """Who is: `receivers`, `senders` or `both`."""
    staggered: bool = False
    """Members take turns, evenly spread over those steps."""
    reset_optimisers: bool = False
    """At a reset, everyone's optimiser starts afresh, and not only the new members'."""
    lesson_steps: int = within(0, 0, 10**6)
    """Steps in which a new sender first learns its predecessor's messages."""
    lesson_rounds: int = within(1000, 1, 10**9)
    """The size of that sample of messages."""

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
    """Set `validation` while tuning: no test round is then drawn."""
    all_phrases: bool = False
    """Also scores the earlier splits' phrases, on this split's images. Only CtD-ZS has then seen none."""
    rounds: int = within(1000, 2, 100_000)
    """Scored rounds."""
    validation_rounds: int = within(1000, 1, 100_000)
    """Rounds per validation."""
    curves: str = ""
    """[Language metrics](metrics.md#language) to log at each validation, between commas, as in `cbm,topsim`."""
    reuse: int = within(1, 1, 1000)
    """How often validation and scoring may [show one picture](method.md#scoring). MNIST's fast recipe has 8."""
