"""A finished run's agents, to use without its data set."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

import jax
import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Image

from ctd_jax.engine.experiment import Experiment
from ctd_jax.engine.state import Owner, Owners, join, lone_pair, take
from ctd_jax.engine.store import read_selected
from ctd_jax.errors import UserError, choose
from ctd_jax.files import accessible
from ctd_jax.functional.vectors import Data, PyTree
from ctd_jax.reports.lexicon import read_lexicon
from ctd_jax.runs.code import require_parts, warn_of_changed_code
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.results import Results
from ctd_jax.runs.stages import rounds_of, stage_of
from ctd_jax.settings import of_stored
from ctd_jax.systems import system_of
from ctd_jax.worlds.inputs import to_inputs

# Each is an array, a picture or its path, the path of a .npy file, or concepts where those are the input.
Objects: TypeAlias = Sequence[ArrayLike | Path | Image | Sequence[str]] | Data


@dataclass(frozen=True, eq=False, repr=False)
class _Trained:
    run: "TrainedRun"
    seed: int

    @functools.cached_property
    def variables(self) -> PyTree:
        """The Flax variables of its seed's whole game."""
        return join(self.run.owners(self.seed))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.run.folder.path.name}, {self.run.regime}, seed {self.seed}>"


class TrainedSender(_Trained):
    """One seed's sender, from `load`. It has that `run` and its `seed`."""

    @property
    def own(self) -> Owner:
        """The parameters and statistics that are the sender's alone."""
        return self.run.owners(self.seed).sender

    def describe(self, targets: Objects, length: int | None = None, distractors: Objects | None = None) -> list[int]:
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


class TrainedReceiver(_Trained):
    """One seed's receiver, from `load`. It has that `run` and its `seed`."""

    @property
    def own(self) -> Owner:
        """The parameters and statistics that are the receiver's alone."""
        return self.run.owners(self.seed).receiver

    def scores(self, message: Sequence[int], candidates: Objects) -> list[float]:
        """Returns how well each candidate fits the message."""
        run, words = self.run, np.asarray(message)
        vocabulary, can_end = run.game.channel.vocabulary, run.game.channel.can_end
        known = words.dtype.kind in "iu" and ((words >= 0) & (words < vocabulary)).all()
        if words.ndim != 1 or not (known if len(words) else can_end):
            raise UserError(f"The message is {message!r}; give a list of word ids from 0 to {vocabulary - 1}.")
        return run.listen(
            self.variables, words.astype(np.int32), run.has_ended(len(words)), run.inputs(candidates)
        ).tolist()

    def choose(self, message: Sequence[int], candidates: Objects) -> int:
        """Returns the index of the candidate that fits the message best."""
        return int(np.argmax(self.scores(message, candidates)))


class Agents(NamedTuple):
    """One seed's agents. `lexicon` maps a word id to the concept that CBM matched it with in the scored rounds."""

    sender: TrainedSender
    receiver: TrainedReceiver
    lexicon: dict[int, str]

    def __repr__(self) -> str:
        run, seed = self.sender.run, self.sender.seed
        return f"<Agents of {run.folder.path.name}, {run.regime}, seed {seed}, with {len(self.lexicon)} named words>"


class TrainedRun(Mapping[int, Agents]):
    """Maps each seed that did not diverge to its agents in one regime.

    Attributes:
        regime: by default the most advanced: the last of your own, or else the first of CtD, CtD-ZS, C/D and D.
        results: the run's `Results`.
        settings: its `Settings`, without its curriculum and extensions.
    """

    def __init__(self, workdir: str | Path, regime: str | None = None) -> None:
        self.folder = folder = RunFolder(workdir)
        self.results = results = Results(folder.results())
        require_parts(folder.path, folder.description(), ("agents.encoder", "channel.kind", "game.kind"))
        warn_of_changed_code(folder.path, folder.description())
        self.settings, self._system = of_stored(results["config"]), system_of(results["config"]["world"])
        self.regime = regime or folder.main_regime()
        diverged = choose("The regime", self.regime, results["diverged"])
        self._rows = {seed: row for row, seed in enumerate(results["seeds"]) if seed not in diverged}
        self.rounds = rounds_of(results, self.regime)
        self.game, self.length = self._system.trained_game(self.settings, results["data"], self.rounds)
        if not self.game.channel.has_words:
            raise UserError(f"The channel {self.settings.channel.kind} has no words; read {folder.path}/results.json.")
        self._owners = read_selected(folder.checkpoint(stage_of(results, self.regime)["name"]), self.game).owners
        self._lexicons: dict[int, dict[int, str]] = {}
        self.speak = jax.jit(functools.partial(self.game.apply_exactly, method="speak"), static_argnums=3)
        self.listen = jax.jit(functools.partial(self.game.apply_exactly, method="listen"), static_argnums=2)

    def owners(self, seed: int) -> Owners:
        """Returns a seed's sender, receiver and codebook as arrays."""
        return take(lone_pair(self._owners), self._rows[seed])

    def lexicon(self, seed: int) -> dict[int, str]:
        """Returns the concept that CBM matches with each of a seed's words."""
        if seed not in self._lexicons:
            self._lexicons[seed] = read_lexicon(self.folder, self.regime, seed)
        return dict(self._lexicons[seed])

    def inputs(self, objects: Objects) -> np.ndarray:
        """Returns objects as the arrays that the agents see."""
        inputs = to_inputs(objects, self.results["data"], self.settings.data.backbone)
        return self._system.checked_inputs(inputs, self.settings)

    def has_ended(self, length: int) -> bool:
        """Tells whether a message of so many words has an end token after them."""
        return self.game.channel.can_end and length < self.length

    def experiment(self) -> Experiment:
        """Loads the run's data, which its agents alone do not need."""
        require_parts(self.folder.path, self.folder.description(), ("world",))
        experiment = self._system.experiment(self.settings)
        if not experiment.same_data(self.results["data"]):
            raise UserError(f"The data have changed since the run in {self.folder.path}; restore them.")
        return experiment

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

    It needs no data set, and changes none of JAX's settings.
    """
    return TrainedRun(workdir, regime)
