"""Opens a finished run, to use its agents without its data set."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ctd_jax.channels import Channel
from ctd_jax.config.systems import system_of
from ctd_jax.data.concepts import attributes_of, seeds_differ_in_concepts
from ctd_jax.data.inputs import to_inputs
from ctd_jax.data.naming import find_concepts, find_phrase
from ctd_jax.errors import UserError, choose
from ctd_jax.files import accessible
from ctd_jax.functional.types import Batch
from ctd_jax.metrics.glossary import Glossary
from ctd_jax.metrics.roles import role_order
from ctd_jax.runs.claims import other_data
from ctd_jax.runs.code import require_parts, warn_of_changed_code
from ctd_jax.runs.experiment import Experiment
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.lexicon import read_lexicon
from ctd_jax.runs.naming import Namer, glossary_from
from ctd_jax.runs.results import Results
from ctd_jax.runs.stages import rounds_of, stage_of
from ctd_jax.runs.store import read_selected
from ctd_jax.runs.talking import Talker
from ctd_jax.runs.trained_agents import Agents, Objects, TrainedReceiver, TrainedSender
from ctd_jax.settings.validation import of_stored
from ctd_jax.training.state import PAIRED, AgentStates, sizes_of, take

PART_VALUES = 2**23  # Of the inputs that an agent is given at once.


class TrainedRun(Mapping[int, Agents]):
    """Maps each seed that did not diverge to its agents in one regime. Of a population, those are the first pair.

    Attributes:
        regime: by default the most advanced: the last of your own, or else the first of CtD, CtD-ZS, C/D and D.
        results: the run's `Results`.
        settings: its `Settings`, without its curriculum and extensions.
        game, agents: what played its scored rounds.
    """

    def __init__(self, workdir: str | Path, regime: str | None = None) -> None:
        self.folder = folder = RunFolder(workdir)
        self.results = results = Results(folder.results())
        description = folder.description()
        require_parts(folder.path, description, ("agents.", "channel.kind", "game.kind", "setup"))
        warn_of_changed_code(folder.path, description)
        self.settings, self.system = of_stored(description["config"]), system_of(results["config"]["world"])
        self._data = description["data"]  # Unlike the results, it follows a backbone that has moved.
        self.regime = regime or folder.main_regime()
        diverged = choose("The regime", self.regime, results["diverged"])
        self._rows = {seed: row for row, seed in enumerate(results["seeds"]) if seed not in diverged}
        self.rounds, stage = rounds_of(results, self.regime), stage_of(results, self.regime)["name"]
        self.game, self.agents = self.system.players(self.settings, results["data"], stage, self.rounds)
        if not self.system.is_setup and not self.channel.has_words:
            raise UserError(f"The channel {self.settings.channel.kind} has no words; read {folder.path}/results.json.")
        self.selected = read_selected(folder.checkpoint(stage), self.agents)
        self._lexicons: dict[int, dict[int, str]] = {}
        self._namers: dict[int, Namer] = {}

    @functools.cached_property
    def talker(self) -> Talker:
        """Has the sender or the receiver play alone."""
        self._refuse_setup()
        return Talker(self.game, self.agents)  # type: ignore[arg-type]

    @property
    def channel(self) -> Channel:
        return self.agents["channel"]

    @property
    def length(self) -> int:
        """The most words that the messages of its scored rounds have."""
        return self.channel.length

    @property
    def usual_length(self) -> int:
        """The length of its rounds' messages, or of a phrase where empty cells left it no phrase to train on."""
        data = self.results["data"]
        lacked_phrases = "unknown_cells" in data and list(self.results["regimes"]) == ["D"]
        return self.channel.longest_message(data["phrase_length"]) if lacked_phrases else self.length

    def owners(self, seed: int, sender: int = 0, receiver: int = 0) -> AgentStates:
        """Returns the state of each of a seed's agents, as arrays. The numbers pick members of a population."""
        for name, member, size in zip(PAIRED, (sender, receiver), sizes_of(self.selected.agents), strict=True):
            if not 0 <= member < size:
                raise UserError(f"There is no {name} {member}; this run has {size}, numbered from 0.")
        return take(self.selected.pair(sender, receiver), self._rows[seed])

    def batch(self, targets: Objects, candidates: Objects) -> Batch:
        """Returns one round of a game on a world, for `Agents.play`, given what the sender and the receiver see."""
        inputs = self.inputs(targets)
        is_target = np.ones((1, len(inputs)), bool)
        return self.game.batch_of(inputs, is_target, ~is_target, self.inputs(candidates))  # type: ignore[attr-defined]

    def population(self, seed: int) -> dict[str, np.ndarray]:
        """Returns a seed's `[senders, receivers]` matrix `cross_play` and, of several senders, their `alikeness`."""
        if not (matrices := self.folder.population(self.regime)):
            raise UserError(
                f"{self.folder.path} has a lone pair in {self.regime}; see ctd_jax.cross_play for its seeds."
            )
        return {name: np.array(rows) for name, rows in matrices[str(seed)].items()}

    def lexicon(self, seed: int) -> dict[int, str]:
        """Returns the concept that CBM matches with each of a seed's words."""
        if seed not in self._lexicons:
            self._lexicons[seed] = read_lexicon(self.folder, self.regime, seed)
        return dict(self._lexicons[seed])

    def inputs(self, objects: Objects) -> np.ndarray:
        """Returns objects as the arrays that the agents see."""
        self._refuse_setup()
        inputs = to_inputs(objects, self._data, self.settings.data)
        return self.system.checked_inputs(inputs, self.settings)

    def inputs_in_parts(self, objects: Objects) -> Iterator[np.ndarray]:
        """Is `inputs`, for any number of pictures: it scales only so many at a time."""
        size = max(1, PART_VALUES // math.prod(self.results["data"]["input_shape"]))
        listed: Any = objects
        if (
            self.results["data"]["input_kind"] != "pictures"
            or not isinstance(objects, list | tuple | np.ndarray)
            or not len(objects)
        ):
            listed = self.inputs(objects)
            return (listed[start : start + size] for start in range(0, len(listed), size))
        return (self.inputs(listed[start : start + size]) for start in range(0, len(listed), size))

    def namer(self, seed: int) -> Namer:
        """Returns what reads a seed's words about single objects."""
        if seed not in self._namers:
            data, singles = self.results["data"], self.folder.singles(self.regime)
            if seeds_differ_in_concepts(data):
                data = data["found"]["seeds"][str(seed)]
            glossary = (
                Glossary(**singles["glossaries"][str(seed)])
                if singles
                else glossary_from(self.lexicon(seed), data["concepts"])
            )
            self._namers[seed] = Namer(glossary, data["concepts"], attributes_of(data))
        return self._namers[seed]

    def concepts_in(self, phrase: str | Sequence[str], seed: int) -> list[int]:
        """Returns the ids of a phrase's concepts, in the order in which a seed's sender says them."""
        namer, roles = self.namer(seed), getattr(self.channel, "roles", 0)
        if not roles:
            return sorted(find_phrase(phrase, namer.concepts, namer.attributes))
        concepts, length = find_concepts(phrase, namer.concepts), self.results["data"]["phrase_length"]
        if len(concepts) == 1:
            return concepts
        if len(concepts) != length or self.rounds == "single":
            raise UserError(f"With channel.roles, give one concept, or all {length} in order to a composite regime.")
        rounds = self.folder.transcript(self.regime, seed)
        order = role_order([row["message"] for row in rounds], [row["phrase"] for row in rounds], roles)
        return np.reshape(concepts, (roles, -1))[order].ravel().tolist()

    def single_length(self, length: int | None = None) -> int:
        """Checks the length of a message about one object. By default it is as long as a phrase."""
        if not self.system.names_objects:
            raise UserError(f"The senders of {self.settings.world} do not describe single objects; use `describe`.")
        length = self.channel.longest_message(self.results["data"]["phrase_length"]) if length is None else length
        self.check_length(length)
        return length

    def check_length(self, length: int) -> None:
        """Raises `UserError` if the sender cannot say so many words."""
        if length < 1:
            raise UserError(f"The length is {length}; a message has at least one word.")
        self.channel.check_length(length)

    def has_ended(self, length: int) -> bool:
        """Tells whether a message of so many words has an end token after them."""
        return self.channel.can_end and length < self.length

    def experiment(self, seed: int | None = None) -> Experiment:
        """Loads the run's data, which its agents alone do not need. With a `seed`, it is a run of just that one."""
        require_parts(self.folder.path, self.folder.description(), ("world",))
        settings = self.settings if seed is None else replace(self.settings, first_seed=seed, num_seeds=1)
        experiment = self.system.experiment(settings)
        if not experiment.same_data(self.results["data"]):
            raise other_data(self.folder)
        return experiment

    def _refuse_setup(self) -> None:
        if self.system.is_setup:
            name = self.settings.setup or self.settings.world
            raise UserError(f"Only the game of {name} knows how to call its agents; use load(DIR)[seed].play.")

    def __repr__(self) -> str:
        return f"<TrainedRun {self.folder.path.name}, {self.regime}, {len(self)} seeds>"

    def __getitem__(self, seed: int) -> Agents:
        if seed not in self._rows:
            raise KeyError(seed)
        return Agents(TrainedSender(self, seed), TrainedReceiver(self, seed), self.lexicon(seed))

    def __iter__(self) -> Iterator[int]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)


@accessible()
def load(workdir: str | Path, regime: str | None = None) -> TrainedRun:
    """Opens a finished run: `load(workdir)[seed]` has that seed's `sender`, `receiver` and `lexicon`.

    It needs no data set, and changes none of JAX's settings. Parts of your own must be registered first.

    Args:
        workdir: the run's folder.
        regime: whose agents to load; by default the most advanced.
    """
    return TrainedRun(workdir, regime)
