"""A whole config as frozen settings, and the checks that make it so. `sections` declares the keys."""

import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ctd_jax.errors import UserError, suggest
from ctd_jax.settings import options, registry
from ctd_jax.settings.options import NO_KEY, Options, within
from ctd_jax.settings.sections import (
    OPENINGS,  # noqa: F401
    OWNERS,
    AgentSettings,
    ChannelSettings,
    ComposeSettings,
    DataSettings,
    DecomposeSettings,
    DiscoverySettings,
    EvaluationSettings,
    GameSettings,
    PopulationSettings,
    RavenSettings,
    ScratchSettings,
    StageSettings,
    TrainingSettings,
)

Json: TypeAlias = Any  # What a config or a results file holds.

SETUP_WORLD = "setup"  # The key `world` of a run whose game, agents and data are all a user's.
RESNET = "microsoft/resnet-50"
LANGUAGE_KEYS = (
    *("exact", "ami", "ami_max", "ami_bag", "posdis", "bosdis", "ci"),
    *("cbm", "cbm_ambiguous", "cbm_paraphrase", "cbm_unmatched", "topsim", "num_words", "num_messages"),
    *("entropy", "mutual_information", "synonymy", "homonymy", "word_order_freedom", "tre", "tre_bag"),
)
# Keys that say how a run is carried out and not what it is. They may change when it resumes.
INCIDENTAL = ("training.seeds_at_once", "training.save_seconds", "training.allow_changed_code")
# Keys that say where the data are. They may change too, if the data's fingerprint does not.
LOCATIONS = ("data.source", "data.backbone")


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
    decompose: StageSettings = DecomposeSettings()
    compose: ComposeSettings = ComposeSettings()
    training: TrainingSettings = TrainingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    raven: RavenSettings = RavenSettings()
    curriculum: str = ""
    extensions: str = ""
    metrics: str = ""
    setup: str = ""
    sections: tuple[tuple[str, Options], ...] = field(default=(), metadata=NO_KEY)  # Those of added parts.
    population: PopulationSettings = PopulationSettings()
    discovery: DiscoverySettings = DiscoverySettings()
    scratch: ScratchSettings = ScratchSettings()

    @property
    def has_oracle(self) -> bool:
        """Whether labels choose the targets of training rounds."""
        return not isinstance(self.decompose, DecomposeSettings) or self.decompose.oracle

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
        listed_parts = [(key, name) for key in ("extensions", "metrics") for name in listed(getattr(self, key))]
        if self.setup:
            return [("setup", self.setup), *listed_parts]
        kinds = {"world": self.world, "agents.kind": self.agents.kind, "agents.encoder": self.agents.encoder}
        kinds |= {"channel.kind": self.channel.kind, "game.kind": self.game.kind}
        kinds |= {"curriculum": self.curriculum} if self.curriculum else {}
        return [*kinds.items(), *listed_parts]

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
    settings = dataclasses.replace(settings, sections=tuple(sections.items()))
    if settings.setup:
        if settings.world not in (Settings.world, SETUP_WORLD):
            raise UserError(f"The setup {settings.setup} brings its own data; leave out world={settings.world}.")
        settings = dataclasses.replace(settings, world=SETUP_WORLD)
    data = dataclasses.replace(_with_backbone(settings), labels_optional=not settings.has_oracle)
    settings = dataclasses.replace(settings, data=data)
    if not re.fullmatch(r"([1-9]\d*/[1-9]\d*/[1-9]\d*,)+", settings.agents.layers.replace(" ", "") + ","):
        raise UserError(f"agents.layers is {settings.agents.layers!r}; list kernel/stride/channels, as 4/2/16,3/2/32.")
    check_names("decompose.freeze", listed(settings.decompose.freeze), OWNERS)
    check_names("compose.freeze", listed(settings.compose.freeze), OWNERS)
    check_names("evaluation.curves", listed(settings.evaluation.curves), LANGUAGE_KEYS)
    _check_channel(settings)
    _check_roles(settings)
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
    unhooked = dict.fromkeys(("curriculum", "extensions", "metrics"), "")
    unhooked |= {"compose": config["compose"] | {"init_from": ""}}
    return validate(kept | unhooked | changes)


def listed(text: str) -> tuple[str, ...]:
    """Returns the distinct names between the commas of a key's value."""
    return tuple(dict.fromkeys(filter(None, (name.strip() for name in text.split(",")))))


def check_names(key: str, names: Iterable[str], allowed: Sequence[str]) -> None:
    for name in names:
        if name not in allowed:
            raise UserError(f"{key} holds {name!r}; list some of {', '.join(allowed)}, separated by commas.")


def _with_backbone(settings: Settings) -> DataSettings:
    """COCO always has one."""
    data = settings.data
    return dataclasses.replace(data, backbone=data.backbone or RESNET) if settings.world == "coco" else data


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


def _check_roles(settings: Settings) -> None:
    own, encoder = settings.channel_in_use, settings.agents.encoder
    needs = {
        "channel.kind=codebook": own.kind == "codebook" and not registry.added("channel.kind", own.kind),
        "agents.encoder=strided": encoder in ("strided", "auto"),
        "channel.adaptive_length=False": not own.adaptive_length,
        "data.mixed_lengths=False": not settings.data.mixed_lengths,
        "decompose.oracle=True": settings.has_oracle,
    }
    if own.roles and not all(needs.values()):
        lacking = " and ".join(need for need, met in needs.items() if not met)
        raise UserError(f"channel.roles needs {lacking}; set that, or channel.roles=False.")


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


def tunable_keys(settings: Settings) -> list[str]:
    """Returns the keys in which runs that train together may differ. A user's curriculum may read any key."""
    if settings.curriculum:
        return []
    compiled = [name for key, name in settings.parts if key in ("agents.encoder", "channel.kind", "game.kind")]
    sections = {name: section for name, section in vars(settings).items() if dataclasses.is_dataclass(section)}
    sections |= {name: section for name, section in settings.sections if name in compiled}
    return [f"{name}.{key}" for name, section in sections.items() for key in options.tunable_keys(section)]


def program_of(settings: Settings) -> dict[str, Any]:
    """Returns the keys and values that runs must share to train together."""
    free = tunable_keys(settings)
    return {key: value for key, value in flatten(settings.to_dict()).items() if key not in free}


def unknown_key(key: str) -> UserError:
    return UserError(f"{key} is not a config key.{suggest(key, known_keys())} docs/config.md lists them all.")


def _declared() -> dict[str, Options]:
    declared = registry.declared()
    for name in declared:
        if name in Settings.__dataclass_fields__ or not re.fullmatch(r"[A-Za-z][\w-]*", name):
            raise UserError(f"{name!r} cannot name a section of the config, so a part with options needs another name.")
    return declared
