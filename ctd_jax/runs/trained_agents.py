"""One seed's sender and receiver from a finished run, which describe and pick a user's objects."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Image

from ctd_jax.data.logic import Formula, read_formula
from ctd_jax.errors import UserError
from ctd_jax.functional.types import Batch, Variables
from ctd_jax.functional.vectors import Data
from ctd_jax.games import Interaction
from ctd_jax.metrics.familiarity import DECLINE, Familiar
from ctd_jax.runs.naming import Description
from ctd_jax.runs.talking import Spoken
from ctd_jax.training.binding import join
from ctd_jax.training.state import AgentState
from ctd_jax.training.trained import play_batch

if TYPE_CHECKING:
    from pandas import DataFrame

    from ctd_jax.runs.trained import TrainedRun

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
        return self._familiarity_of(objects)

    def declines(self, objects: Objects, decline: float | None = None) -> np.ndarray:
        """Marks the objects of which the sender says "I don't know", since their `familiarity` is below `decline`.

        That is 0.01 by default, so about one in a hundred objects like the validation ones is declined. At 0 none is.
        """
        return self._declined(self._familiarity_of(objects), decline)

    @functools.cached_property
    def _familiar(self) -> Familiar | None:
        arrays = self.run.folder.familiar(self.run.regime, self.seed)
        return Familiar(**arrays) if arrays else None

    def _familiarity_of(self, objects: Objects) -> np.ndarray:
        return np.concatenate(list(map(self._familiarity, self.run.inputs_in_parts(objects))))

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
