"""A finished run's agents, to use without its data set."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Image

from ctd_jax.channels import Channel
from ctd_jax.config.systems import system_of
from ctd_jax.data.concepts import attributes_of, seeds_differ_in_concepts
from ctd_jax.data.inputs import to_inputs
from ctd_jax.data.logic import Formula, read_formula
from ctd_jax.data.naming import find_concepts, find_phrase
from ctd_jax.errors import UserError, choose
from ctd_jax.files import accessible
from ctd_jax.functional.types import Batch, Variables
from ctd_jax.functional.vectors import Data
from ctd_jax.games import Interaction
from ctd_jax.metrics.familiarity import DECLINE, Familiar
from ctd_jax.metrics.glossary import Glossary
from ctd_jax.metrics.roles import role_order
from ctd_jax.runs.claims import other_data
from ctd_jax.runs.code import require_parts, warn_of_changed_code
from ctd_jax.runs.experiment import Experiment
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.lexicon import read_lexicon
from ctd_jax.runs.naming import Description, Namer, glossary_from
from ctd_jax.runs.results import Results
from ctd_jax.runs.stages import rounds_of, stage_of
from ctd_jax.runs.store import read_selected
from ctd_jax.runs.talking import Spoken, Talker
from ctd_jax.settings.validation import of_stored
from ctd_jax.training.binding import join
from ctd_jax.training.state import PAIRED, AgentState, AgentStates, sizes_of, take
from ctd_jax.training.trained import play_batch

if TYPE_CHECKING:
    from pandas import DataFrame

PART_VALUES = 2**23  # Of the inputs that an agent is given at once.

# Each is an array, a text, a picture, a sound, a path, or concepts where those are the input. A table gives its rows.
Objects: TypeAlias = Sequence[ArrayLike | Path | Image | Sequence[str] | Mapping[str, Any]] | Data


@dataclass(frozen=True, eq=False, repr=False)
class _Trained:
    run: "TrainedRun"
    seed: int

    @functools.cached_property
    def variables(self) -> Variables:
        """The Flax variables of its seed's whole game."""
        return join(self.run.agents, self.run.owners(self.seed))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.run.folder.path.name}, {self.run.regime}, seed {self.seed}>"


class TrainedSender(_Trained):
    """One seed's sender, from `load`. It has that `run` and its `seed`."""

    @property
    def state(self) -> AgentState:
        """The parameters and statistics that are the sender's alone."""
        return self.run.owners(self.seed).sender

    def describe(self, targets: Objects, length: int | None = None, distractors: Objects | None = None) -> list[int]:
        """Returns the word ids of one message about what `targets` have in common.

        Args:
            targets: the objects to describe.
            length: the most words to say; by default as many as in the run's rounds.
            distractors: what the message should not fit. Only a sender of the DIFF game takes these, and it must.
        """
        run = self.run
        talker, length = run.talker, run.usual_length if length is None else length
        run.check_length(length)
        sees_distractors = hasattr(run.game, "round_spec") and bool(run.game.round_spec(1, 1).sender_distractors)
        if sees_distractors != (distractors is not None):
            raise UserError(
                f"Give distractors to a sender of the game diff only; this game is {run.settings.game.kind}."
            )
        inputs = [run.inputs(objects) for objects in (targets, distractors) if objects is not None]
        return talker.speak(self.variables, np.concatenate(inputs), len(inputs[0]), length)

    def describe_each(
        self, objects: Objects, by_attribute: bool = False, length: int | None = None, decline: float | None = None
    ) -> list[Description]:
        """Describes each object alone, with the name of each word and the sender's confidence in it.

        With `by_attribute` the message has one value of each attribute, and each tag that is likelier than not.
        Otherwise it is the sender's own, by default as long as a phrase. An object that it `declines` gets no words.
        """
        spoken, familiarity = self._seen(objects, length)
        declined = self._declined(familiarity, decline)
        described = self.run.namer(self.seed).descriptions(spoken.evidence, None if by_attribute else spoken.messages)
        return [Description([], [], []) if no else said for said, no in zip(described, declined, strict=True)]

    def label(self, objects: Objects, decline: float | None = None) -> "DataFrame":
        """Returns a row for each object: its attributes, the confidence in each, and on a user's data its familiarity.

        An object that the sender `declines` has no values, and confidences of 0.
        """
        spoken, familiarity = self._seen(objects)
        table = self.run.namer(self.seed).table(spoken.evidence, self._declined(familiarity, decline))
        if self._familiar:
            table.insert(len(table.columns), "familiarity", familiarity, allow_duplicates=True)
        return table

    def familiarity(self, objects: Objects) -> np.ndarray:
        """Returns for each object the share of validation objects that look stranger to the sender, from 0 to 1."""
        if not self._familiar:
            raise self._no_familiarity()
        return np.concatenate(list(map(self._familiarity, self.run.inputs_in_parts(objects))))

    def declines(self, objects: Objects, decline: float | None = None) -> np.ndarray:
        """Marks the objects of which the sender says "I don't know", since their `familiarity` is below `decline`.

        That is 0.01 by default, so about one in a hundred objects like the validation ones is declined. At 0 none is.
        """
        return self._declined(np.concatenate(list(map(self._familiarity, self.run.inputs_in_parts(objects)))), decline)

    @functools.cached_property
    def _familiar(self) -> Familiar | None:
        arrays = self.run.folder.familiar(self.run.regime, self.seed)
        return Familiar(**arrays) if arrays else None

    def _familiarity(self, inputs: np.ndarray) -> np.ndarray:
        if not self._familiar:
            return np.ones(len(inputs))
        return self._familiar.familiarity(self.run.talker.features_of(self.variables, inputs))

    def _declined(self, familiarity: np.ndarray, decline: float | None) -> np.ndarray:
        if decline is not None and not 0 <= decline < 1:
            raise UserError(f"decline is {decline}; give a share from 0 to below 1, such as 0.05.")
        if decline and not self._familiar:
            raise self._no_familiarity()
        return familiarity < (DECLINE if decline is None else decline)

    def _no_familiarity(self) -> UserError:
        return UserError(
            f"The senders of {self.run.folder.path} cannot tell a strange object. Only those that this version trained "
            "on your own pictures, texts, sounds or features can."
        )

    def _seen(self, objects: Objects, length: int | None = None) -> tuple[Spoken, np.ndarray]:
        """Returns a message for each object, by default as long as a phrase, and its familiarity."""
        run, length = self.run, self.run.single_length(length)
        parts = [
            (*run.talker.speak_of_each(self.variables, inputs, length), self._familiarity(inputs))
            for inputs in run.inputs_in_parts(objects)
        ]
        *spoken, familiarity = map(np.concatenate, zip(*parts, strict=True))
        return Spoken(*spoken), familiarity


class TrainedReceiver(_Trained):
    """One seed's receiver, from `load`. It has that `run` and its `seed`."""

    @property
    def state(self) -> AgentState:
        """The parameters and statistics that are the receiver's alone."""
        return self.run.owners(self.seed).receiver

    def scores(self, message: Sequence[int], candidates: Objects) -> list[float]:
        """Returns how well each candidate fits the message."""
        run, words = self.run, np.asarray(message)
        talker, vocabulary, can_end = run.talker, run.channel.vocabulary, run.channel.can_end
        known = words.dtype.kind in "iu" and ((words >= 0) & (words < vocabulary)).all()
        if words.ndim != 1 or not (known if len(words) else can_end):
            raise UserError(f"The message is {message!r}; give a list of word ids from 0 to {vocabulary - 1}.")
        listen = functools.partial(talker.listen, self.variables, words.astype(np.int32), run.has_ended(len(words)))
        return [score for inputs in run.inputs_in_parts(candidates) for score in listen(inputs).tolist()]

    def find(self, phrase: str | Sequence[str], candidates: Objects) -> list[tuple[int, float]]:
        """Returns each candidate's index and score, the best first, for the words of a phrase such as `red striped`.

        With `channel.roles` the phrase is a lone concept or a whole one, in order, as in `2 9`. A phrase may also be
        a formula, as in `red and not (striped or oval)`. Its score is then the log-probability that it holds.
        """
        namer = self.run.namer(self.seed)
        if isinstance(phrase, str) and (formula := read_formula(phrase, namer.concepts, namer.attributes)):
            scores = [score for part in self.run.inputs_in_parts(candidates) for score in self._fit(formula, part)]
        else:
            scores = self.scores(namer.message(self.run.concepts_in(phrase, self.seed)), candidates)
        return sorted(enumerate(scores), key=lambda pair: -pair[1])

    def choose(self, message: Sequence[int], candidates: Objects) -> int:
        """Returns the index of the candidate that fits the message best."""
        return int(np.argmax(self.scores(message, candidates)))

    def _fit(self, formula: Formula, inputs: np.ndarray) -> list[float]:
        def listen(words: list[int]) -> ArrayLike:
            return run.talker.listen_to_each(
                self.variables, np.array(words, np.int32)[:, None], run.has_ended(1), inputs
            )

        run = self.run
        return run.namer(self.seed).log_chances(formula, listen, getattr(run.game, "names_objects", False))


class Agents(NamedTuple):
    """One seed's agents. `lexicon` maps a word id to the concept that CBM matched it with in the scored rounds."""

    sender: TrainedSender
    receiver: TrainedReceiver
    lexicon: dict[int, str]

    def play(self, batch: Batch) -> Interaction:
        """Plays a batch of the run's own game, with the likeliest words and no noise.

        Args:
            batch: what the game's `sample` returns. On a world, `TrainedRun.batch` makes one of your objects.
        """
        run = self.sender.run
        return play_batch(run.game, run.agents, run.owners(self.sender.seed), batch)

    def __repr__(self) -> str:
        run, seed = self.sender.run, self.sender.seed
        return f"<Agents of {run.folder.path.name}, {run.regime}, seed {seed}, with {len(self.lexicon)} named words>"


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
