"""Every config key with its type, default and range, as frozen settings. docs/config.md explains them."""

import dataclasses
import math
import numbers
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ctd_jax.errors import UserError, suggest

REGIMES = ("D", "CtD-ZS", "CtD", "C/D")
RAVEN = "raven"  # The world of the reasoning game, which has regimes of its own.
RAVEN_REGIMES = ("ID", "Inpo-ood", "Expo-ood-L2", "Expo-ood-L1")
# Keys that leave shapes alone, so that runs which differ only in them share one compiled program.
TUNABLE_IN_CHANNEL = ("beta1", "beta2", "temperature", "entropy_bonus")
TUNABLE = ("decompose.learning_rate", "compose.learning_rate", *(f"channel.{key}" for key in TUNABLE_IN_CHANNEL))
# Keys that say how a run is carried out and not what it is. They may change when it resumes.
INCIDENTAL = ("training.seeds_at_once", "training.save_seconds")
OPENINGS = ("repeats", "adaptive_length", "adaptive_vocabulary", "send_indices")
_NOT_IN_RAVEN = (
    *("game.", "compose.targets", "training.pooled", "training.balanced", "evaluation.all_phrases"),
    *(f"data.{key}" for key in ("source", "strict", "mirror", "blank", "mixed", "shift", "back", "attr", "image")),
    *(f"agents.{key}" for key in ("encoder", "layers", "pos", "hidden", "centre", "similarity", "lstm", "conv")),
    *(f"channel.{key}" for key in (*OPENINGS, "stop", "merge", "split", "hidden", "end_token", "temperature")),
    *(f"{stage}.{agent}_pool" for stage in ("decompose", "compose") for agent in ("sender", "receiver")),
)


def _within(default: float, low: float, high: float = math.inf) -> Any:
    return dataclasses.field(default=default, metadata={"range": (low, high)})


def _one_of(*choices: str) -> Any:
    return dataclasses.field(default=choices[0], metadata={"choices": choices})


@dataclass(frozen=True)
class DataSettings:
    source: str = ""
    seed: int = _within(0, 0, 2**31 - 1)
    strict_holdout: bool = False
    mirror_distractors: bool = False
    blank_digit: bool = False
    mixed_lengths: bool = False
    shift: int = _within(2, 0, 8)
    backbone: str = "microsoft/resnet-50"
    attributes: str = ""
    image_size: int = _within(48, 16, 512)


@dataclass(frozen=True)
class GameSettings:
    kind: str = "mref"
    distractors: int = _within(20, 1, 1000)


@dataclass(frozen=True)
class AgentSettings:
    encoder: str = "mlp"
    layers: str = "4/2/16,3/2/32,3/2/64"
    positions: bool = False
    hidden: int = _within(128, 0, 16384)
    latent: int = _within(64, 1, 16384)
    centre: bool = True
    similarity: str = _one_of("cosine", "dot")
    logit_scale: float = _within(10.0, 0)
    lstm_logit_scale: float = _within(10.0, 0)
    convolution: str = _one_of("auto", "patches", "native")

    @property
    def blocks(self) -> list[tuple[int, ...]]:
        """Kernel, stride and channels of each layer of the strided encoder."""
        return [tuple(map(int, layer.split("/"))) for layer in self.layers.split(",")]


@dataclass(frozen=True)
class ChannelSettings:
    kind: str = "codebook"
    num_words: int = _within(0, 0, 65536)
    message_length: int = _within(0, 0, 256)
    distance: str = _one_of("cosine", "l2")
    restarts: str = _one_of("dead", "C-CB", "P-CB")
    dead_usage: float = _within(0.3, 0, 1)
    usage_decay: float = _within(0.95, 0, 0.9999)
    beta1: float = _within(1.0, 0)
    beta2: float = _within(0.25, 0)
    ema: bool = False
    repeats: bool = False
    adaptive_length: bool = False
    stop_below: float = _within(0.55, 0, 1)
    adaptive_vocabulary: bool = False
    merge_cosine: float = _within(0.85, -1, 1)
    split_cosine: float = _within(0.7, -1, 1)
    send_indices: bool = False
    hidden: int = _within(100, 1, 16384)
    embedding: int = _within(32, 1, 16384)
    end_token: bool = False
    temperature: float = _within(1.0, 1e-3)
    entropy_bonus: float = _within(0.2, 0)

    @property
    def openings(self) -> list[str]:
        """The keys in use that take the codebook beyond the paper."""
        return [key for key in OPENINGS if getattr(self, key)]


@dataclass(frozen=True)
class StageSettings:
    steps: int = _within(1000, 0, 10**9)
    learning_rate: float = _within(3e-3, 0)
    rounds: int = _within(64, 1, 8192)
    targets: int = _within(20, 1, 1000)
    sender_pool: int = _within(192, 1, 65536)
    receiver_pool: int = _within(192, 2, 65536)
    validations: int = _within(8, 1, 100_000)


@dataclass(frozen=True)
class ComposeSettings(StageSettings):
    init_from: str = ""
    load: str = _one_of("all", "codebook", "encoder")


@dataclass(frozen=True)
class TrainingSettings:
    pooled: bool = True
    balanced: bool = False
    schedule: str = _one_of("cosine", "constant")
    clip_norm: float = _within(1.0, 0)
    weight_decay: float = _within(0.0, 0)
    continuous_share: float = _within(0.0, 0, 0.6)
    select_by: str = _one_of("accuracy", "combined", "task", "codebook")
    seed_batching: str = _one_of("auto", "vectorised", "sequential")
    seeds_at_once: int = _within(0, 0)
    save_seconds: float = _within(60.0, 0)


@dataclass(frozen=True)
class EvaluationSettings:
    split: str = _one_of("test", "validation")
    all_phrases: bool = False
    rounds: int = _within(1000, 2, 100_000)
    validation_rounds: int = _within(1000, 1, 100_000)


@dataclass(frozen=True)
class RavenSettings:
    values: int = _within(20, 2, 128)
    distractors: str = _one_of("rules", "i-raven")
    problems: int = _within(10, 1, 100)
    features: int = _within(0, 0, 1024)
    ramp: float = _within(0.0, 0, 100)
    experts: int = _within(5, 1, 64)
    tanh: bool = True
    hidden: int = _within(0, 0, 16384)
    samples: int = _within(1, 1, 256)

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
    world: str = "thing"
    num_seeds: int = _within(5, 1, 10_000)
    first_seed: int = _within(0, 0, 2**30)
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

    @property
    def seeds(self) -> list[int]:
        return list(range(self.first_seed, self.first_seed + self.num_seeds))

    @property
    def regime_names(self) -> list[str]:
        return [name.strip() for name in self.regimes.split(",")]


def validate(config: Mapping[str, Any]) -> Settings:
    """Turns a nested mapping into settings. A key that is left out takes its default."""
    settings: Settings = _build(Settings, config, "")
    regimes = RAVEN_REGIMES if settings.world == RAVEN else REGIMES
    for name in settings.regime_names:
        if name not in regimes:
            raise UserError(f"regimes holds {name!r}; list some of {', '.join(regimes)}, separated by commas.")
    _check_system(settings)
    if not re.fullmatch(r"([1-9]\d*/[1-9]\d*/[1-9]\d*,)+", settings.agents.layers.replace(" ", "") + ","):
        raise UserError(f"agents.layers is {settings.agents.layers!r}; list kernel/stride/channels, as 4/2/16,3/2/32.")
    pooled = settings.training.pooled and settings.world != RAVEN
    for name, stage in (("decompose", settings.decompose), ("compose", settings.compose)):
        if pooled and stage.rounds > min(stage.sender_pool, stage.receiver_pool):
            raise UserError(
                f"{name}.rounds is {stage.rounds}, but every round needs a target in each pool; "
                f"raise {name}.sender_pool and {name}.receiver_pool to at least that."
            )
    if settings.compose.load == "codebook" and settings.channel.kind != "codebook":
        raise UserError(f"compose.load=codebook needs channel.kind=codebook, not {settings.channel.kind}.")
    _check_openings(settings.channel)
    return settings


def _check_system(settings: Settings) -> None:
    """Refuses a changed key that only the other system reads."""
    for key, value in flatten(dataclasses.asdict(settings)).items():
        foreign = key.startswith(_NOT_IN_RAVEN) if settings.world == RAVEN else key.startswith("raven.")
        if foreign and value != DEFAULTS[key]:
            raise UserError(f"{key} is {value!r}, but the world {settings.world} has no use for it; leave it out.")
    if settings.compose.load == "encoder" and settings.world != RAVEN:
        raise UserError(f"compose.load=encoder needs the world {RAVEN}, not {settings.world}.")


def _check_openings(channel: ChannelSettings) -> None:
    if channel.openings and channel.kind != "codebook":
        raise UserError(f"channel.{channel.openings[0]} needs channel.kind=codebook, not {channel.kind}.")
    if channel.adaptive_vocabulary and channel.split_cosine > channel.merge_cosine:
        raise UserError(
            "channel.split_cosine is above channel.merge_cosine, so new words would merge at once; lower it."
        )


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Returns the values of a nested mapping under their dotted keys."""
    flat = {}
    for key, value in config.items():
        flat.update(flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value})
    return flat


DEFAULTS = flatten(dataclasses.asdict(Settings()))


def program_of(settings: Settings) -> dict[str, Any]:
    """Returns the keys and values that runs must share to train together."""
    return {key: value for key, value in flatten(dataclasses.asdict(settings)).items() if key not in TUNABLE}


def unknown_key(key: str) -> UserError:
    return UserError(f"{key} is not a config key.{suggest(key, DEFAULTS)} docs/config.md lists them all.")


def _build(section: Any, values: Any, prefix: str) -> Any:
    if not isinstance(values, Mapping):
        raise UserError(f"{prefix.rstrip('.') or 'The config'} must be a group of keys, not {values!r}.")
    fields = {field.name: field for field in dataclasses.fields(section)}
    checked = {}
    for name, value in values.items():
        if name not in fields:
            raise unknown_key(f"{prefix}{name}")
        if dataclasses.is_dataclass(fields[name].type):
            checked[name] = _build(fields[name].type, value, f"{prefix}{name}.")
        else:
            checked[name] = _check(prefix + name, value, fields[name])
    return section(**checked)


_ACCEPTED: dict[Any, tuple[Any, str]] = {
    bool: (bool, "True or False"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str | os.PathLike, "text"),
}


def _check(key: str, value: Any, field: Any) -> Any:
    accepted, description = _ACCEPTED[field.type]
    if not isinstance(value, accepted) or isinstance(value, bool) != (field.type is bool):
        raise UserError(f"{key} is {value!r}; it must be {description}.")
    value = field.type(value)
    if "range" in field.metadata:
        low, high = field.metadata["range"]
        if not (low <= value <= high and math.isfinite(value)):
            bounds = f"finite and at least {low}" if high == math.inf else f"between {low} and {high}"
            raise UserError(f"{key} is {value}; it must be {bounds}.")
    if "choices" in field.metadata and value not in field.metadata["choices"]:
        raise UserError(f"{key} is {value!r}; choose one of {', '.join(field.metadata['choices'])}.")
    return value
