"""A stage is a frozen record, and a curriculum a list of them."""

import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

import numpy as np
import optax
from jax import Array

from ctd_jax.errors import UserError
from ctd_jax.settings import OWNERS, Json, PopulationSettings, StageSettings, check_names, listed, options, unknown_key
from ctd_jax.settings.registry import Registry
from ctd_jax.training.extension import Extension
from ctd_jax.training.selection import Selected

Optimiser: TypeAlias = optax.GradientTransformation | Callable[[Array], optax.GradientTransformation]
SENDERS_HALF = "sender/channel"

CURRICULA: Registry[Callable[..., Sequence["Stage"]]] = Registry(
    "curriculum",
    {},
    "The curricula that the key `curriculum` may name. Each is a function from `Settings` to a list of `Stage`s.",
)


class _Numbers(options.Options):
    steps: int = options.within(0, 0, 2**31 - 1)
    learning_rate: float = options.within(0.0, 0)
    validations: int = options.within(1, 1, 10**6)
    continuous_share: float = options.within(0.0, 0, 0.6)
    temperature_factor: float = options.within(1.0, 0.001, 1000)


class Restart(NamedTuple):
    """When a seed starts a stage again, at most so many `times`.

    `failed` marks such seeds, given their selected states and the validation accuracies of those.
    """

    times: int
    failed: Callable[[Selected, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Stage:
    """One stretch of training. Change one with `dataclasses.replace`.

    >>> Stage("relearn", "composite", steps=200, start="compose", reset=("receiver",), freeze=("codebook",)).freeze
    ('codebook',)

    Attributes:
        name: names its checkpoint and its curves. Lower-case letters, digits and underscores.
        rounds: what it trains on: `single` or `composite` in CtD, `first` or `joint` in rule-RAVEN.
        steps: optimiser steps.
        learning_rate: at the peak of `training.schedule`. At 0 the code words are not restarted either.
        validations: validations after the one at step 0.
        start: an earlier stage, whose selected state it takes over with fresh optimisers; or None for random weights.
        reset: who starts from new random weights all the same: `sender`, `receiver`, `codebook`, or `sender/channel`
            for the sender's half of the channel alone.
        freeze: whose parameters and statistics stay exactly as they start: `sender`, `receiver` or `codebook`.
        regimes: the name of each regime that is scored after it, with the rounds that it is scored on: `single` or
            `composite` in CtD, and a set such as `ID` in rule-RAVEN.
        optimisers: for any of the three owners, what takes the place of Adam and `training.weight_decay`. Either an
            optax transformation, or a function such as `optax.sgd` that makes one from each step's learning rate.
        extensions: its own loss terms, logged values and callbacks, beside those of the key `extensions`.
        continuous_share: the share of its steps in which the receiver reads the latent itself.
        batch: its `rounds`, `targets` and pools. By default they are `decompose`'s for `single` and `first` rounds,
            and otherwise `compose`'s.
        streams: number the random draws of its new weights and of its rounds. By default its name decides.
        population: its senders and receivers, who is paired, and their resets. By default the section `population`.
            One that is larger than that of its `start` begins with copies of those members.
        temperature_factor: multiplies `channel.temperature` while it trains.
        restart: which seeds begin it again from other random weights. It applies only to a stage with no `start`.
    """

    name: str
    rounds: str
    steps: int
    learning_rate: float = 3e-3
    validations: int = 8
    start: str | None = None
    reset: tuple[str, ...] = ()
    freeze: tuple[str, ...] = ()
    regimes: Mapping[str, str] = field(default_factory=dict)
    optimisers: Mapping[str, Optimiser] = field(default_factory=dict)
    extensions: tuple[Extension, ...] = ()
    continuous_share: float = 0.0
    batch: StageSettings | None = None
    streams: tuple[int, int] | None = None
    population: PopulationSettings | None = None
    temperature_factor: float = 1.0
    restart: Restart | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", self.name):
            raise UserError(f"A stage is named {self.name!r}; use lower-case letters, digits and underscores.")
        for key in ("reset", "freeze"):
            names = getattr(self, key)
            object.__setattr__(self, key, listed(names) if isinstance(names, str) else tuple(names))
        for key in ("regimes", "optimisers"):
            if not isinstance(value := getattr(self, key), Mapping):
                raise UserError(f"{self.name}.{key} is {value!r}; give a dict.")
            object.__setattr__(self, key, MappingProxyType(dict(value)))
        self._check()

    @property
    def weight_stream(self) -> int:
        """Every stage without a `start` begins with the same weights."""
        return self.streams[0] if self.streams else self.round_stream + 1 if self.start else 0

    @property
    def round_stream(self) -> int:
        """The stream of its rounds and its channel's noise."""
        return self.streams[1] if self.streams else 2**32 + 2 * zlib.crc32(self.name.encode())

    def reset_stream(self, step: int, member: int) -> int:
        """Returns the stream of the weights that a member gets if it is replaced after so many steps."""
        return member_stream(self.round_stream << 32 | step, member)

    def description(self) -> dict[str, Json]:
        """Returns what a run folder says of it."""
        lists = {"reset": list(self.reset), "freeze": list(self.freeze), "regimes": dict(self.regimes)}
        own = {"population": options.to_dict(self.population)} if self.population else {}
        return {"name": self.name, "rounds": self.rounds, "steps": int(self.steps), "start": self.start} | lists | own

    def _check(self) -> None:
        name = self.name
        options.build(_Numbers(), {key: getattr(self, key) for key in vars(_Numbers())}, f"{name}.", unknown_key)
        if self.batch:
            options.build(self.batch, options.to_dict(self.batch), f"{name}.batch.", unknown_key)
        if self.population is not None:
            if not isinstance(self.population, PopulationSettings):
                raise UserError(f"{name}.population is {self.population!r}; give a ctd_jax.PopulationSettings.")
            options.build(self.population, options.to_dict(self.population), f"{name}.population.", unknown_key)
            self.population.check(f"{name}.population")
        check_names(f"{name}.reset", self.reset, (*OWNERS, SENDERS_HALF))
        check_names(f"{name}.freeze", self.freeze, OWNERS)
        check_names(f"{name}.optimisers", self.optimisers, OWNERS)
        for owner, optimiser in self.optimisers.items():
            if owner in self.freeze:
                raise UserError(f"The stage {name} freezes the {owner} and gives it an optimiser; leave one out.")
            if not callable(optimiser) and not isinstance(optimiser, optax.GradientTransformation):
                raise UserError(f"{name}.optimisers has {optimiser!r}; give one such as optax.sgd or optax.sgd(0.1).")
        if not isinstance(self.extensions, Sequence) or not all(isinstance(one, Extension) for one in self.extensions):
            raise UserError(f"{name}.extensions is {self.extensions!r}; give a tuple of instances of Extension.")
        if self.reset and not self.start:
            raise UserError(
                f"The stage {name} resets the {self.reset[0]}, but has no start; give the stage it follows."
            )


def member_stream(stream: int, member: int) -> int:
    """Returns the stream of a member's new weights. The first member's are a lone pair's."""
    return member << 96 | stream


def check_curriculum(stages: Sequence[Stage]) -> None:
    if not isinstance(stages, Sequence) or not all(isinstance(stage, Stage) for stage in stages):
        raise UserError(f"A curriculum returns a list of stages, not {stages!r}.")
    names: list[str] = []
    paths: set[str] = set()
    for stage in stages:
        if stage.name in names:
            raise UserError(f"Two stages are named {stage.name}; rename one.")
        if stage.start and stage.start not in names:
            earlier = ", ".join(names) or "there is none"
            raise UserError(f"The stage {stage.name} starts from {stage.start!r}; give an earlier one: {earlier}.")
        names.append(stage.name)
        for regime in stage.regimes:
            if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_/-]{0,63}", regime):
                raise UserError(f"A regime is named {regime!r}; use letters, digits, underscores and hyphens.")
            if (path := regime.lower().replace("/", "-")) in paths:
                raise UserError(f"Two regimes are named {regime}; rename the one of the stage {stage.name}.")
            paths.add(path)
    if not paths:
        raise UserError('No stage of the curriculum is scored; give one regimes, as in {"mine": "composite"}.')
