"""A stage is a frozen record, and a curriculum a list of them."""

import dataclasses
import re
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from types import MappingProxyType
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import optax
from jax import Array

from ctd_jax.errors import UserError
from ctd_jax.games import Game
from ctd_jax.settings import Json, PopulationSettings, StageSettings, TrainingSettings, listed, options
from ctd_jax.settings.keys import unknown_key
from ctd_jax.settings.options import tunable
from ctd_jax.settings.registry import Registry
from ctd_jax.training.binding import Modules
from ctd_jax.training.evaluation import EvaluationRounds
from ctd_jax.training.extension import Extension
from ctd_jax.training.selection import Selected

Optimiser: TypeAlias = optax.GradientTransformation | Callable[[Array], optax.GradientTransformation]
# A stage may leave these to `training`.
FROM_TRAINING = ("optimiser", "schedule", "clip_norm", "weight_decay", "select_by")
TUNABLE = {"tunable": True}

CURRICULA: Registry[Callable[..., Sequence["Stage"]]] = Registry(
    "curriculum",
    {},
    "The curricula that the key `curriculum` may name. Each is a function from `Settings` to a list of `Stage`s.",
)


class _Numbers(options.Options):
    steps: int = options.within(0, 0, 2**31 - 1)
    learning_rate: float = tunable(0.0, 0)
    validations: int = options.within(1, 1, 10**6)
    patience: int = options.within(0, 0, 2**31 - 1)
    final_decay: float = options.within(0.0, 0)
    continuous_share: float = tunable(0.0, 0, 0.6)
    temperature_factor: float = tunable(1.0, 0.001, 1000)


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
        rounds: the set of data that it trains on. That is `single` or `composite` in CtD, and `first` or `joint` in
            rule-RAVEN.
        steps: optimiser steps.
        learning_rate: at the peak of the schedule. At 0 the code words are not restarted either.
        validations: validations after the one at step 0.
        start: an earlier stage, whose selected state it takes over with fresh optimisers; or None for random weights.
        reset: the agents that start from new random weights all the same. `sender/channel` is only the sender's half
            of the channel.
        freeze: the agents whose variables stay exactly as they start. Their argument `training` or `train` is false.
        regimes: the name of each regime that is scored after it, with the set that it is scored on.
        optimisers: for any agent, what takes the place of `optimiser` and the weight decay. Either an optax
            transformation, or a function such as `optax.sgd` that makes one from each step's learning rate.
        extensions: its own loss terms, logged values and callbacks.
        continuous_share: the share of its steps in which the listener reads the latent itself.
        batch: on a config's world, its `rounds`, `targets` and pools. By default they are `decompose`'s for `single`
            and `first` rounds, and otherwise `compose`'s.
        streams: number the random draws of its new weights and of its rounds. By default its name decides.
        population: its senders and receivers, who is paired, and their resets. By default the section `population`.
            One that is larger than that of its `start` begins with copies of those members.
        temperature_factor: multiplies each channel's temperature while it trains.
        restart: which seeds begin it again from other random weights. It applies only to a stage with no `start`.
        optimiser, schedule, clip_norm, weight_decay, select_by: by default, the keys of these names in `training`.
        patience: a seed stops once its validation loss has not improved for so many steps. At 0 it takes all `steps`.
        final_decay: unless it is 0, such a seed first goes on to a second plateau, with a lower learning rate and,
            unless its validation loss is next to 0, this weight decay. That helps on noisy data.
        validation: the set of data that it is validated on.
        game, agents: take the place of those that `fit` was given.
        shared_seed: seeds this stage in every row, so that all seeds share its outcome.
    """

    name: str
    rounds: str = "train"
    steps: int = field(default=1000, metadata=TUNABLE)
    learning_rate: float = field(default=3e-3, metadata=TUNABLE)
    validations: int = 8
    start: str | None = None
    reset: tuple[str, ...] = ()
    freeze: tuple[str, ...] = ()
    regimes: Mapping[str, str] = field(default_factory=dict)
    optimisers: Mapping[str, Optimiser] = field(default_factory=dict)
    extensions: tuple[Extension, ...] = ()
    continuous_share: float = field(default=0.0, metadata=TUNABLE)
    batch: StageSettings | None = None
    streams: tuple[int, int] | None = None
    population: PopulationSettings | None = None
    temperature_factor: float = field(default=1.0, metadata=TUNABLE)
    restart: Restart | None = None
    _: KW_ONLY
    optimiser: str | None = None
    schedule: str | None = None
    clip_norm: float | None = field(default=None, metadata=TUNABLE)
    weight_decay: float | None = field(default=None, metadata=TUNABLE)
    select_by: str | None = None
    patience: int = 0
    final_decay: float = 0.0
    validation: str | EvaluationRounds = "validation"
    game: Game | None = None
    agents: Modules | None = None
    shared_seed: int | None = None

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

    def completed(self, training: TrainingSettings | None = None, population: PopulationSettings | None = None) -> Self:
        """Returns the stage with a config's keys, or else their defaults, for all that it leaves open."""
        keys = {
            key: getattr(training or TrainingSettings(), key) for key in FROM_TRAINING if getattr(self, key) is None
        }
        return dataclasses.replace(self, population=self.population or population, **keys)

    @property
    def members(self) -> PopulationSettings:
        """Its population, which by default is a lone pair."""
        return self.population or PopulationSettings()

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
        members = {"population": options.to_dict(self.population)} if self.population else {}
        return (
            {"name": self.name, "rounds": self.rounds, "steps": int(self.steps), "start": self.start} | lists | members
        )

    def _check(self) -> None:
        name = self.name
        options.build(_Numbers(), {key: getattr(self, key) for key in vars(_Numbers())}, f"{name}.", unknown_key)
        given = {key: getattr(self, key) for key in FROM_TRAINING if getattr(self, key) is not None}
        options.build(TrainingSettings(), given, f"{name}.", unknown_key)
        if self.batch:
            options.build(self.batch, options.to_dict(self.batch), f"{name}.batch.", unknown_key)
        if self.population is not None:
            if not isinstance(self.population, PopulationSettings):
                raise UserError(f"{name}.population is {self.population!r}; give a ctd_jax.PopulationSettings.")
            options.build(self.population, options.to_dict(self.population), f"{name}.population.", unknown_key)
            self.population.check(f"{name}.population")
        for agent, optimiser in self.optimisers.items():
            if agent in self.freeze:
                raise UserError(f"The stage {name} freezes the {agent} and gives it an optimiser; leave one out.")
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


def check_curriculum(stages: Sequence[Stage], finished: Collection[str] = ()) -> None:
    """Refuses stages that cannot follow one another. `finished` names the outcomes that are there to start from."""
    if not isinstance(stages, Sequence) or not stages or not all(isinstance(stage, Stage) for stage in stages):
        raise UserError(f"A curriculum is a list of stages, not {stages!r}.")
    names: list[str] = []
    paths: set[str] = set()
    for stage in stages:
        if stage.name in names:
            raise UserError(f"Two stages are named {stage.name}; rename one.")
        if stage.start and stage.start not in (*names, *finished):
            earlier = ", ".join([*finished, *names]) or "there is none"
            raise UserError(f"The stage {stage.name} starts from {stage.start!r}; give an earlier one: {earlier}.")
        names.append(stage.name)
        for regime in stage.regimes:
            if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_/-]{0,63}", regime):
                raise UserError(f"A regime is named {regime!r}; use letters, digits, underscores and hyphens.")
            if (path := regime.lower().replace("/", "-")) in paths:
                raise UserError(f"Two regimes are named {regime}; rename the one of the stage {stage.name}.")
            paths.add(path)
