"""A whole config as frozen settings. `sections` declares the keys within each section."""

import dataclasses
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from ctd_jax.settings import options
from ctd_jax.settings.data import DataSettings
from ctd_jax.settings.discovery import DiscoverySettings
from ctd_jax.settings.options import NO_KEY, Options, within
from ctd_jax.settings.sections import (
    AgentSettings,
    ChannelSettings,
    ComposeSettings,
    DecomposeSettings,
    EvaluationSettings,
    GameSettings,
    PopulationSettings,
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


@dataclass(frozen=True)
class Settings:
    """A config that has been checked. Its fields are the keys, so `settings.compose.steps` is `compose.steps`.

    A section that a part declares is an attribute too, as in `settings.hinge.margin`.
    """

    world: str = "thing"
    """`thing`, `shape`, `mnist`, `coco`, `qrc`, `values`, [`relations`](roles.md#two-shapes-in-a-relation), `custom`
    for [your own data](own-data.md), or [`raven`](#rule-raven)."""
    num_seeds: int = within(5, 1, 10_000)
    """How many seeds train side by side."""
    first_seed: int = within(0, 0, 2**30)
    """Seeds count up from here."""
    regimes: str = "D,CtD-ZS,CtD"
    """Any of `D`, `CtD-ZS`, `CtD` and `C/D`."""
    data: DataSettings = DataSettings()
    game: GameSettings = GameSettings()
    agents: AgentSettings = AgentSettings()
    channel: ChannelSettings = ChannelSettings()
    decompose: StageSettings = DecomposeSettings()
    compose: ComposeSettings = ComposeSettings()
    training: TrainingSettings = TrainingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    curriculum: str = ""
    """A [curriculum of your own](extending.md#a-curriculum), in place of the system's."""
    extensions: str = ""
    """Your [losses, logs and callbacks](extending.md#losses-logs-and-callbacks), between commas."""
    metrics: str = ""
    """[Metrics of your own](extending.md#a-metric): entries of `ctd_jax.METRICS`, between commas."""
    setup: str = ""
    """[Your own game, agents and data](games.md#a-run-folder-for-your-game) in place of a world: an entry of
    `ctd_jax.SETUPS`."""
    sections: tuple[tuple[str, Options], ...] = field(default=(), metadata=NO_KEY)  # Those that parts declare.
    population: PopulationSettings = PopulationSettings()
    discovery: DiscoverySettings = DiscoverySettings()
    scratch: ScratchSettings = ScratchSettings()

    if not TYPE_CHECKING:  # A type checker would take any misspelt key for a section.

        def __getattr__(self, name: str) -> Options:
            if section := self.options_of(name):
                return section
            raise AttributeError(f"The settings have no key or section {name!r}.")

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
            adaptive_length=self.channel.kind in ("codebook", "predicates") or self.channel.adaptive_length,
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
        return options.to_dict(self) | {name: options.to_dict(section) for name, section in self.sections}


def listed(text: str) -> tuple[str, ...]:
    """Returns the distinct names between the commas of a key's value."""
    return tuple(dict.fromkeys(filter(None, (name.strip() for name in text.split(",")))))
