"""A run of CtD without an oracle. It trains on the concepts that it finds, and any labels only score it."""

import csv
import dataclasses
import functools
import io
from collections.abc import Mapping
from typing import Any

import numpy as np

from ctd_jax.engine.experiment import Scorer
from ctd_jax.engine.selection import Selected
from ctd_jax.engine.state import take
from ctd_jax.errors import UserError
from ctd_jax.files import as_text, write_text
from ctd_jax.games import Game
from ctd_jax.games.each import Speaker
from ctd_jax.games.protocol import FixedRounds, rounds_of_one_object
from ctd_jax.runs.folder import RunFolder
from ctd_jax.settings import StageSettings
from ctd_jax.systems.ctd.experiment import KINDS, CtdExperiment
from ctd_jax.systems.ctd.found import PART, every_object, find
from ctd_jax.systems.ctd.gallery import inputs_of
from ctd_jax.systems.ctd.trainer import RoundTrainer
from ctd_jax.worlds import World
from ctd_jax.worlds.base import SPLITS
from ctd_jax.worlds.kinds import first_of_each

# What means something where no object has a label. The other scores would compare the agents with the first stage.
WITHOUT_LABELS = (
    "acc",
    "acc_hard",
    "acc_binary",
    "acc_pairs",
    "message_length",
    "num_words",
    "num_messages",
    "entropy",
)


class ObjectTrainer(RoundTrainer):
    """Scores how well agents tell objects apart: both see one object, and the distractors are any others."""

    @functools.cached_property
    def scored_rounds(self) -> tuple[FixedRounds, FixedRounds]:
        deck, settings = self.decks[self.settings.evaluation.split], self.settings
        return rounds_of_one_object(deck, self.cast, settings.evaluation.rounds, settings.data.seed)


class UnlabelledExperiment(CtdExperiment):
    """`world` is what it is scored on, and `found.world` what it trains on."""

    def load_world(self) -> World:
        self._given = given = super().load_world()
        if self.settings.discovery.labels and not given.concepts:
            raise UserError("discovery.labels is set, but the data have no attribute; leave that key out.")
        self.found = found = find(given, self.settings)
        self._teacher = functools.cache(self._make_teacher)
        reading = {"found": {"concepts": list(found.world.concepts), "scored_on_labels": bool(given.concepts)}}
        world = dataclasses.replace(given, notes=(*given.notes, found.note), reading={**given.reading, **reading})
        if given.concepts:
            return world
        objects = self.glossed_by().objects
        rows = (objects[given.homes == home] for home in range(len(SPLITS)))
        phrases = {split: own[first_of_each(own)] for split, own in zip(SPLITS, rows, strict=True)}
        names: dict[str, Any] = {"concepts": found.world.concepts, "attributes": found.world.attributes}
        return dataclasses.replace(world, objects=objects, phrases=phrases, holds_out=False, in_decompose=True, **names)

    def fingerprint(self) -> str:
        """What is found may differ between machines in an object or two, and that is no change of data."""
        return self._given.fingerprint()

    def same_data(self, stored: Mapping[str, Any]) -> bool:
        return super().same_data(stored) and stored.get("found") == self.data["found"]

    def teacher(self, rounds: str, batch: StageSettings | None) -> RoundTrainer:
        return self._teacher(rounds, batch)

    def glossed_by(self) -> World:
        """Words are named after the labels that the run was allowed, where it was allowed a few of a user's."""
        given = self._given
        if given.concepts and not (self.settings.discovery.labels and given.homes is not None):
            return given
        return self._spread

    def play(self, regime: str, selected: Selected) -> Scorer:
        scorer = super().play(regime, selected)

        def score(rows: slice, own: Selected, folder: RunFolder) -> dict[str, list[Any]]:
            if regime == self.regimes[-1]:
                self._write_words(own, folder)
            scores = scorer(rows, own, folder)
            idle = () if self._given.concepts else scores.keys() - {*WITHOUT_LABELS, "live_words"}
            return scores | {key: [None] * len(own.step) for key in idle}

        return score

    @functools.cached_property
    def _spread(self) -> World:
        if not self.found.concepts_of:
            return self._given
        return dataclasses.replace(self._given, objects=self.found.concepts_of(every_object(self._given)), unknown=None)

    def _make_teacher(self, rounds: str, batch: StageSettings | None) -> RoundTrainer:
        return RoundTrainer(self.runs, self.found.world, self.game, KINDS[rounds], batch)

    def _make_trainer(self, rounds: str, batch: StageSettings | None) -> RoundTrainer:
        if self._given.concepts or not KINDS[rounds]:
            return super()._make_trainer(rounds, batch)
        return ObjectTrainer(self.runs, self.world, self.game, True, batch)

    def _write_words(self, selected: Selected, folder: RunFolder) -> None:
        """Writes each of a user's objects with what every seed says of it alone."""
        world, channel = self.world, self.game.channel
        if not (world.name_of and channel.has_words and type(self.game).__call__ is Game.__call__):
            return
        speak, seen = Speaker(self.game, channel.longest_message(world.phrase_length)), every_object(world)
        rows, text = np.flatnonzero(~selected.diverged).tolist(), io.StringIO()
        writer, order = csv.writer(text, lineterminator="\n"), list if channel.reads_in_order else sorted
        writer.writerow(["object", "split", *(f"seed {self.settings.seeds[row]}" for row in rows)])
        for start in range(0, len(seen.objects), 4 * PART):
            part = take(seen, np.s_[start : start + 4 * PART])
            inputs = inputs_of(world.stimuli, part)
            said = [speak(take(selected.variables, row), inputs).messages for row in rows]
            for number, *messages in zip(part.objects.tolist(), *said, strict=True):
                split = "" if world.homes is None else SPLITS[world.homes[number]]
                words = (" ".join(f"w{word}" for word in order(message)) for message in messages)
                writer.writerow([as_text(world.name_of(number)), split, *words])
        write_text(folder.path / "words.csv", text.getvalue())
