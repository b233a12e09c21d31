"""A finished run's agents, to use without its data set."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from ctd_jax.errors import UserError, choose
from ctd_jax.files import accessible
from ctd_jax.folder import CHECKPOINT_OF, RunFolder
from ctd_jax.games import Game, make_game
from ctd_jax.reasoning.build import joint_game
from ctd_jax.reasoning.problems import as_values
from ctd_jax.reports.lexicon import read_lexicon
from ctd_jax.settings import RAVEN, validate
from ctd_jax.training import checkpoints
from ctd_jax.training.devices import configure_jax
from ctd_jax.worlds.inputs import to_inputs


class TrainedSender(NamedTuple):
    run: "TrainedRun"
    variables: Any

    def describe(self, targets: Any, length: int | None = None, distractors: Any = None) -> list[int]:
        """Returns the word ids of one message about what `targets` have in common.

        `length` is the run's own by default. A sender of the DIFF game also needs `distractors`.
        """
        run, length = self.run, self.run.length if length is None else length
        if length < 1:
            raise UserError(f"The length is {length}; a message has at least one word.")
        run.game.channel.check_length(length)
        if bool(run.game.cast(1, 1).sender_distractors) != (distractors is not None):
            raise UserError(
                f"Give distractors to a sender of the game diff only; this game is {run.settings.game.kind}."
            )
        seen = [run.inputs(objects) for objects in (targets, distractors) if objects is not None]
        is_target = np.arange(sum(map(len, seen))) < len(seen[0])
        message = run.speak(self.variables, np.concatenate(seen), is_target, length)
        return np.asarray(message.words[0])[np.asarray(message.mask[0])].tolist()


class TrainedReceiver(NamedTuple):
    run: "TrainedRun"
    variables: Any

    def scores(self, message: Sequence[int], candidates: Any) -> list[float]:
        """Returns how well each candidate fits the message."""
        run, words = self.run, np.asarray(message)
        vocabulary, can_end = run.game.channel.vocabulary, run.game.channel.can_end
        known = words.dtype.kind in "iu" and ((words >= 0) & (words < vocabulary)).all()
        if words.ndim != 1 or not (known if len(words) else can_end):
            raise UserError(f"The message is {message!r}; give a list of word ids from 0 to {vocabulary - 1}.")
        ended = can_end and len(words) < run.length
        return run.listen(self.variables, words.astype(np.int32), ended, run.inputs(candidates)).tolist()

    def choose(self, message: Sequence[int], candidates: Any) -> int:
        """Returns the index of the candidate that fits the message best."""
        return int(np.argmax(self.scores(message, candidates)))


class Agents(NamedTuple):
    """One seed's agents. `lexicon` maps a word id to the concept that CBM matched it with in the scored rounds."""

    sender: TrainedSender
    receiver: TrainedReceiver
    lexicon: dict[Any, Any]


class TrainedRun(Mapping[int, Agents]):
    """Maps each seed that did not diverge to its agents in one regime, by default the first of CtD, CtD-ZS, C/D, D."""

    def __init__(self, workdir: str | Path, regime: str | None = None) -> None:
        self._folder = RunFolder(workdir)
        self.results = self._folder.results()
        self.settings, self._data = validate(self.results["config"]), self.results["data"]
        self.regime = regime or self._folder.main_regime()
        diverged = choose("The regime", self.regime, self.results["diverged"])
        self._rows = {seed: row for row, seed in enumerate(self.results["seeds"]) if seed not in diverged}
        if self.settings.world == RAVEN:
            game, self.length = joint_game(self.settings)
            self.game: Game = game
        else:
            self.game = make_game(self.settings)(len(self._data["concepts"]))
            self.length = 1 if self.regime == "D" else self.game.channel.message_length(self._data["phrase_length"])
        if not self.game.channel.has_words:
            raise UserError(
                f"The channel {self.settings.channel.kind} has no words; read {self._folder.path}/results.json."
            )
        configure_jax()
        self._variables = checkpoints.restore(self._folder.checkpoint(CHECKPOINT_OF[self.regime]))["variables"]
        self.speak = jax.jit(functools.partial(self.game.apply, method="speak"), static_argnums=3)
        self.listen = jax.jit(functools.partial(self.game.apply, method="listen"), static_argnums=2)

    def inputs(self, objects: Any) -> np.ndarray:
        inputs = to_inputs(objects, self._data, self.settings.data.backbone)
        return as_values(inputs, self.settings.raven.values) if self.settings.world == RAVEN else inputs

    def __getitem__(self, seed: int) -> Agents:
        variables = jax.tree.map(lambda leaf, row=self._rows[seed]: leaf[row], self._variables)
        lexicon = read_lexicon(self._folder, self.regime, seed)
        return Agents(TrainedSender(self, variables), TrainedReceiver(self, variables), lexicon)

    def __iter__(self) -> Iterator[int]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)


@accessible()
def load(workdir: str | Path, regime: str | None = None) -> TrainedRun:
    """Opens a finished run: `load(workdir)[seed]` has that seed's `sender`, `receiver` and `lexicon`."""
    return TrainedRun(workdir, regime)
