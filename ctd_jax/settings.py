"""Every config key with its type, default and range, as frozen settings. docs/config.md explains them."""

import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ctd_jax import options, registry
from ctd_jax.errors import UserError, suggest
from ctd_jax.options import NO_KEY, Options, one_of, within

Json: TypeAlias = Any  # What a config or a results file holds.

RESNET = "microsoft/resnet-50"
OWNERS = ("sender", "receiver", "codebook")
LANGUAGE_KEYS = (
    *("exact", "ami", "ami_max", "ami_bag", "posdis", "bosdis", "ci"),
    *("cbm", "cbm_ambiguous", "cbm_paraphrase", "cbm_unmatched", "topsim", "num_words", "num_messages"),
    *("entropy", "mutual_information", "synonymy", "homonymy", "word_order_freedom", "tre", "tre_bag"),
)
# Keys that leave shapes alone, so that runs which differ only in them share one compiled program.
TUNABLE_IN_CHANNEL = ("beta1", "beta2", "temperature", "entropy_bonus")
TUNABLE = ("decompose.learning_rate", "compose.learning_rate", *(f"channel.{key}" for key in TUNABLE_IN_CHANNEL))
# Keys that say how a run is carried out and not what it is. They may change when it resumes.
INCIDENTAL = ("training.seeds_at_once", "training.save_seconds")
OPENINGS = ("repeats", "adaptive_length", "adaptive_vocabulary", "send_indices")


@dataclass(frozen=True)
class DataSettings:
    source: str = ""
    seed: int = within(0, 0, 2**31 - 1)
    strict_holdout: bool = False
    mirror_distractors: bool = False
    blank_digit: bool = False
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


@dataclass(frozen=True)
class GameSettings:
    kind: str = "mref"
    distractors: int = within(20, 1, 1000)


@dataclass(frozen=True)
class AgentSettings:
    encoder: str = "mlp"
    layers: str = "4/2/16,3/2/32,3/2/64"
    positions: bool = False
    hidden: int = within(128, 0, 16384)
    latent: int = within(64, 1, 16384)
    centre: bool = True
    similarity: str = one_of("cosine", "dot")
    logit_scale: float = within(10.0, 0)
    lstm_logit_scale: float = within(10.0, 0)
    self_check: float = within(0.0, 0, 100)
    convolution: str = one_of("auto", "direct", "patches", "native")
    encoder_options: Options | None = field(default=None, metadata=NO_KEY)
    frozen: tuple[str, ...] = field(default=(), metadata=NO_KEY)  # The engine sets this for a stage.
    tuned: bool = field(default=False, metadata=NO_KEY)  # Training sets this where it needs only plain gradients.
    encoded: bool = field(default=False, metadata=NO_KEY)  # Scoring sets this, and gives encodings as the inputs.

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
    dead_usage: float = within(0.3, 0, 1)
    usage_decay: float = within(0.95, 0, 0.9999)
    beta1: float = within(1.0, 0)
    beta2: float = within(0.25, 0)
    ema: bool = False
    repeats: bool = False
    adaptive_length: bool = False
    stop_below: float = within(0.55, 0, 1)
    adaptive_vocabulary: bool = False
    merge_cosine: float = within(0.85, -1, 1)
    split_cosine: float = within(0.7, -1, 1)
    send_indices: bool = False
    hidden: int = within(100, 1, 16384)
    embedding: int = within(32, 1, 16384)
    end_token: bool = False
    temperature: float = within(1.0, 1e-3)
    entropy_bonus: float = within(0.2, 0)
    diversity_bonus: float = within(0.0, 0)
    network: str = one_of("lstm", "gru", "transformer")
    length_cost: float = within(0.0, 0)
    noise: float = within(0.0, 0, 1)
    drop: float = within(0.0, 0, 1)
    shuffle: float = within(0.0, 0, 1)

    @property
    def openings(self) -> list[str]:
        """The keys in use that take the codebook beyond the paper."""
        return [key for key in OPENINGS if getattr(self, key)]


@dataclass(frozen=True)
class StageSettings:
    steps: int = within(1000, 0, 10**9)
    learning_rate: float = within(3e-3, 0)
    rounds: int = within(64, 1, 8192)
    targets: int = within(20, 1, 1000)
    sender_pool: int = within(192, 1, 65536)
    receiver_pool: int = within(192, 2, 65536)
    validations: int = within(8, 1, 100_000)
    freeze: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class ComposeSettings(StageSettings):
    init_from: str = ""
    load: str = one_of("all", "codebook", "encoder")


@dataclass(frozen=True)
class TrainingSettings:
    pooled: bool = True
    balanced: bool = False
    schedule: str = one_of("cosine", "constant")
    clip_norm: float = within(1.0, 0)
    weight_decay: float = within(0.0, 0)
    continuous_share: float = within(0.0, 0, 0.6)
    select_by: str = one_of("accuracy", "combined", "task", "codebook", "last")
    seed_batching: str = one_of("auto", "vectorised", "sequential")
    seeds_at_once: int = within(0, 0)
    save_seconds: float = within(60.0, 0)
    deterministic: bool = False

    def check_pools(self, name: str, batch: StageSettings) -> None:
        if self.pooled and batch.rounds > min(batch.sender_pool, batch.receiver_pool):
            raise UserError(
                f"{name}.rounds is {batch.rounds}, but every round needs a target in each pool; "
                f"raise {name}.sender_pool and {name}.receiver_pool to at least that."
            )


@dataclass(frozen=True)
class PopulationSettings:
    """The keys of the section `population`, which a `Stage` may have its own of.

    >>> PopulationSettings(senders=2, receivers=3, pairs=0).pairs_per_step
    6
    """

    senders: int = within(1, 1, 256)
    receivers: int = within(1, 1, 256)
    pairs: int = within(1, 0)
    imitation: float = within(0.0, 0)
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
    def reset_intervals(self) -> dict[str, int]:
        """The steps from one reset to the next, for the `sender` and the `receiver` if they have any."""
        sizes = zip(OWNERS, self.sizes, strict=False)
        return {
            name: self.reset_every // size if self.staggered else self.reset_every
            for name, size in sizes
            if self.reset_every and self.reset in (f"{name}s", "both")
        }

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


@dataclass(frozen=True)
class RavenSettings:
    values: int = within(20, 2, 128)
    distractors: str = one_of("rules", "i-raven")
    problems: int = within(10, 1, 100)
    features: int = within(0, 0, 1024)
    ramp: float = within(0.0, 0, 100)
    experts: int = within(5, 1, 64)
    tanh: bool = True
    hidden: int = within(0, 0, 16384)
    samples: int = within(1, 1, 256)

    @property
    def width(self) -> int:
        """Features per attribute. Table 4 has N of them, but 60 at N = 80."""
        return self.features or min(self.values, 60)

    @property
    def row_size(self) -> int:
        """g's outputs for the four attributes of a row."""
        return 4 * self.width * self.experts


@dataclass(frozen=True)
class Settings:
    """A config that has been checked. Its fields are the keys, so `settings.compose.steps` is `compose.steps`."""

    world: str = "thing"
    num_seeds: int = within(5, 1, 10_000)
    first_seed: int = within(0, 0, 2**30)
    regimes: str = "D,CtD-ZS,CtD"
    data: DataSettings = DataSettings()
    game: GameSettings = GameSettings()
    agents: AgentSettings = AgentSettings()
    channel: ChannelSettings = ChannelSettings()
    decompose: StageSettings = StageSettings()
    compose: ComposeSettings = ComposeSettings()
    training: TrainingSettings = TrainingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    raven: RavenSettings = RavenSettings()
    curriculum: str = ""
    extensions: str = ""
    sections: tuple[tuple[str, Options], ...] = field(default=(), metadata=NO_KEY)  # Those of added parts.
    population: PopulationSettings = PopulationSettings()

    @property
    def seeds(self) -> list[int]:
        """The seeds of the run, in order."""
        return list(range(self.first_seed, self.first_seed + self.num_seeds))

    @property
    def regime_names(self) -> list[str]:
        """The key `regimes` as a list."""
        return [name.strip() for name in self.regimes.split(",")]

    @property
    def channel_in_use(self) -> ChannelSettings:
        """The section `channel`, except that objects with tags get messages of any length."""
        if not (self.data.tags and self.world == "custom"):
            return self.channel
        return dataclasses.replace(
            self.channel,
            adaptive_length=self.channel.kind == "codebook" or self.channel.adaptive_length,
            end_token=True,
        )

    @property
    def parts(self) -> list[tuple[str, str]]:
        """The parts that the config names, each with the key that names it."""
        kinds = {"world": self.world, "agents.encoder": self.agents.encoder, "channel.kind": self.channel.kind}
        kinds |= {"game.kind": self.game.kind} | ({"curriculum": self.curriculum} if self.curriculum else {})
        return [*kinds.items(), *(("extensions", name) for name in listed(self.extensions))]

    def options_of(self, part: str) -> Options | None:
        """Returns the values of the keys that the part of this name declares, if it does."""
        return dict(self.sections).get(part)

    def to_dict(self) -> dict[str, Json]:
        """Returns every key and its value, as nested dicts."""
        return options.to_dict(self) | {name: options.to_dict(own) for name, own in self.sections}


def validate(config: Mapping[str, Any]) -> Settings:
    """Turns a nested mapping into settings. A key that is left out takes its default.

    What only some systems allow is checked by `config.to_settings`.
    """
    declared = _declared()
    shared = (
        {key: value for key, value in config.items() if key not in declared} if isinstance(config, Mapping) else config
    )
    settings = options.build(Settings(), shared, "", unknown_key)
    used = {name for key, name in settings.parts if registry.options_of(registry.added(key, name))}
    sections = {
        name: options.build(declared[name], config.get(name, {}), f"{name}.", unknown_key)
        for name in sorted(used | (declared.keys() & config.keys()))
    }
    agents = dataclasses.replace(settings.agents, encoder_options=sections.get(settings.agents.encoder))
    settings = dataclasses.replace(settings, agents=agents, sections=tuple(sections.items()))
    settings = dataclasses.replace(settings, data=_with_backbone(settings, config.get("data", {})))
    if not re.fullmatch(r"([1-9]\d*/[1-9]\d*/[1-9]\d*,)+", settings.agents.layers.replace(" ", "") + ","):
        raise UserError(f"agents.layers is {settings.agents.layers!r}; list kernel/stride/channels, as 4/2/16,3/2/32.")
    check_names("decompose.freeze", listed(settings.decompose.freeze), OWNERS)
    check_names("compose.freeze", listed(settings.compose.freeze), OWNERS)
    check_names("evaluation.curves", listed(settings.evaluation.curves), LANGUAGE_KEYS)
    _check_channel(settings)
    settings.population.check("population")
    if settings.data.power_law and settings.data.mixed_lengths:
        raise UserError(
            "data.mixed_lengths asks for every length equally often, and data.power_law does not; pick one."
        )
    return settings


def of_stored(config: Mapping[str, Any], **changes: Any) -> Settings:
    """Returns the settings of a finished run's agents and rounds, with `changes` to whole keys or sections.

    Its curriculum, its extensions and the checkpoint that it started from need not be at hand.
    """
    sections = {key.partition(".")[0] for key in known_keys()}
    kept = {key: value for key, value in config.items() if key in sections}
    unhooked = {"curriculum": "", "extensions": "", "compose": config["compose"] | {"init_from": ""}}
    return validate(kept | unhooked | changes)


def listed(text: str) -> tuple[str, ...]:
    """Returns the distinct names between the commas of a key's value."""
    return tuple(dict.fromkeys(filter(None, (name.strip() for name in text.split(",")))))


def check_names(key: str, names: Iterable[str], allowed: Sequence[str]) -> None:
    for name in names:
        if name not in allowed:
            raise UserError(f"{key} holds {name!r}; list some of {', '.join(allowed)}, separated by commas.")


def _with_backbone(settings: Settings, given: Mapping[str, Any]) -> DataSettings:
    """COCO always has one. A whole config from before `data.pattern` names ResNet-50 in any world, and meant none."""
    data, is_earlier = settings.data, "pattern" not in given and given.keys() >= {"blank_digit", "image_size", "shift"}
    if settings.world == "coco":
        return dataclasses.replace(data, backbone=data.backbone or RESNET)
    return dataclasses.replace(data, backbone="") if is_earlier and data.backbone == RESNET else data


def _check_channel(settings: Settings) -> None:
    """The shipped channels are not imported to be asked, since that would load JAX. One of them has a codebook."""
    own = settings.channel
    has_codebook = getattr(registry.added("channel.kind", own.kind), "has_codebook", own.kind == "codebook")
    needs = [f"channel.{key}" for key in own.openings] + ["compose.load=codebook"] * (
        settings.compose.load == "codebook"
    )
    if needs and not has_codebook:
        raise UserError(f"{needs[0]} needs channel.kind=codebook or a subclass of it, not {own.kind}.")
    if own.network == "transformer" and own.hidden % 4:
        raise UserError(f"channel.hidden is {own.hidden}; a Transformer has four heads, so give a multiple of 4.")
    if own.adaptive_vocabulary and own.split_cosine > own.merge_cosine:
        raise UserError(
            "channel.split_cosine is above channel.merge_cosine, so new words would merge at once; lower it."
        )


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Returns the values of a nested mapping under their dotted keys."""
    flat = {}
    for key, value in config.items():
        flat.update(flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value})
    return flat


DEFAULTS = flatten(Settings().to_dict())


def known_keys() -> dict[str, Any]:
    """Returns every key with its default: the package's, and those that registered parts declare."""
    return DEFAULTS | flatten({name: options.to_dict(own) for name, own in _declared().items()})


def program_of(settings: Settings) -> dict[str, Any]:
    """Returns the keys and values that runs must share to train together. A user's curriculum may read any key."""
    return {
        key: value for key, value in flatten(settings.to_dict()).items() if key not in TUNABLE or settings.curriculum
    }


def unknown_key(key: str) -> UserError:
    return UserError(f"{key} is not a config key.{suggest(key, known_keys())} docs/config.md lists them all.")


def _declared() -> dict[str, Options]:
    declared = registry.declared()
    for name in declared:
        if name in Settings.__dataclass_fields__ or not re.fullmatch(r"[A-Za-z][\w-]*", name):
            raise UserError(f"{name!r} cannot name a section of the config, so a part with options needs another name.")
    return declared
