"""A run of CtD without an oracle. It trains on the concepts that it finds, and any labels only score it."""

import csv
import dataclasses
import functools
import io
from collections.abc import Mapping, Sequence

import numpy as np

from ctd_jax.channels import CHANNELS, Codebook
from ctd_jax.data.concepts import Attribute, attributes_of
from ctd_jax.data.kinds import first_of_each
from ctd_jax.data.splits import LEFT_OUT
from ctd_jax.discovery import most_concepts
from ctd_jax.errors import UserError
from ctd_jax.files import as_text, write_text
from ctd_jax.games import Interaction
from ctd_jax.games.sampling.fixed_rounds import FixedRounds, rounds_of_one_object
from ctd_jax.runs.experiment import Scorer, ScoreTable
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.talking import Talker
from ctd_jax.settings import Json, StageSettings
from ctd_jax.training.binding import join
from ctd_jax.training.selection import Selected
from ctd_jax.training.state import take
from ctd_jax.training.transcripts import Scores
from ctd_jax.worlds import World
from ctd_jax.worlds.base import SPLITS
from ctd_jax.zoo.ctd.experiment import KINDS, CtdExperiment
from ctd_jax.zoo.ctd.found import PART, Found, find, names_of_units, names_of_values
from ctd_jax.zoo.ctd.gallery import inputs_of
from ctd_jax.zoo.ctd.labels import every_object
from ctd_jax.zoo.ctd.scoring import score_seeds
from ctd_jax.zoo.ctd.seedwise import SeedwiseTask
from ctd_jax.zoo.ctd.singles import Singles
from ctd_jax.zoo.ctd.task import WorldTask

NOTED_SEEDS = 10  # The outline says what so many seeds found.
# What means something where no object has a label. The other scores would compare the agents with the first stage.
WITHOUT_LABELS = (
    "acc",
    "acc_hard",
    "acc_binary",
    "acc_chance",
    "acc_hard_chance",
    "acc_binary_chance",
    "acc_same_object",
    "same_object_share",
    "acc_pairs",
    "message_length",
    "num_words",
    "num_messages",
    "entropy",
)


class ObjectTask(WorldTask):
    """Scores how well agents tell objects apart: both see one object, and the distractors are any others."""

    @functools.cached_property
    def scored_rounds(self) -> tuple[FixedRounds, FixedRounds]:
        sampler, settings = self.samplers[self.settings.evaluation.split], self.settings
        return rounds_of_one_object(sampler, self.spec, settings.evaluation.rounds, settings.data.seed)

    @functools.cached_property
    def same_object(self) -> np.ndarray:
        """No round is set apart for that, since it is the task."""
        return np.full(self.settings.evaluation.rounds, False)


class UnlabelledExperiment(CtdExperiment):
    """Each seed trains on the concepts that its own first stage found.

    Attributes:
        found: each seed's first stage.
        world: what the run is scored on. Where the data have no labels, that is the first seed's concepts.
    """

    def load_world(self) -> World:
        self._given = given = super().load_world()
        if self.settings.discovery.labels and not given.concepts:
            raise UserError("discovery.labels is set, but the data have no attribute; leave that key out.")
        self.found = {seed: find(given, self.settings, seed) for seed in self.settings.seeds}
        self._training_tasks = functools.cache(self._make_training_task)
        self._worlds = {seed: self._scored_world(found) for seed, found in self.found.items()}
        by_seed = {
            str(seed): _described(found.world.concepts, found.world.attributes) for seed, found in self.found.items()
        }
        reading = {"found": self._vocabulary() | {"scored_on_labels": bool(given.concepts), "seeds": by_seed}}
        if not given.concepts:
            reading |= _described(*self._every_seeds_names())
        notes = [f"Seed {seed}: {found.note}" for seed, found in self.found.items()][:NOTED_SEEDS]
        if reading["found"]["masked"]:
            notes.append("A seed uses only as many of the words as its own concepts need")
        world = self._worlds[self.settings.first_seed]
        return dataclasses.replace(world, notes=(*given.notes, *notes), reading={**given.reading, **reading})

    def fingerprint(self) -> str:
        """What is found may differ between machines in an object or two, and that is no change of data."""
        return self._given.fingerprint()

    def same_data(self, stored: Mapping[str, Json]) -> bool:
        """A seed that both runs have must have found as many concepts in both."""
        there, here = stored.get("found", {}).get("seeds"), self.data["found"]["seeds"]
        return (
            bool(there) and super().same_data(stored) and all(there[seed] == here[seed] for seed in there.keys() & here)
        )

    def training_task(self, rounds: str, batch: StageSettings | None) -> WorldTask:
        return self._training_tasks(rounds, batch)

    def make_task(self, rounds: str, batch: StageSettings | None) -> WorldTask:
        if self._given.concepts:
            return super().make_task(rounds, batch)
        kind = ObjectTask if KINDS[rounds] else WorldTask
        return SeedwiseTask(self.runs, list(self._worlds.values()), self.data, KINDS[rounds], batch, kind=kind)

    def scorer(self, regime: str, selected: Selected) -> Scorer:
        usual = super().scorer(regime, selected)

        def score(rows: slice, outcome: Selected, folder: RunFolder) -> ScoreTable:
            scores = usual(rows, outcome, folder)
            idle = () if self._given.concepts else scores.keys() - {*WITHOUT_LABELS, "live_words"}
            return scores | {key: [None] * len(outcome.step) for key in idle}

        return score

    def score_seeds(
        self,
        regime: str,
        task: WorldTask,
        played: tuple[Interaction, Interaction],
        diverged: np.ndarray,
        folder: RunFolder,
    ) -> list[Scores]:
        if not isinstance(task, SeedwiseTask):
            return super().score_seeds(regime, task, played, diverged, folder)
        scores: list[Scores] = []
        for row, lone in reversed(list(enumerate(task.lone))):  # The gallery that stays is the first seed's.
            alone = np.s_[row : row + 1]
            scores[:0] = score_seeds(regime, lone, take(played, alone), diverged[alone], folder, {})
        return scores

    def score_objects(self, regime: str, outcome: Selected, first_row: int, folder: RunFolder) -> ScoreTable:
        if regime == self.regimes[-1] and self.world.name_of:
            self._write_words(self._task_of(regime), outcome, first_row, folder)
        return super().score_objects(regime, outcome, first_row, folder)

    def _vocabulary(self) -> dict[str, Json]:
        """Returns for how many concepts the channel has `room`, and whether each seed uses only a part of that.

        Neither depends on which seeds the run has. A channel that cannot leave words out takes seed 0's number.
        """
        settings, discovery = self.settings, self.settings.discovery
        if discovery.labels:
            return {"room": len(self._given.concepts), "masked": False}
        room = most_concepts(settings.channel.message_length, discovery)
        if settings.channel.num_words or (discovery.concepts and discovery.method != "attributes"):
            return {"room": room, "masked": False}
        if CHANNELS.choose(settings.channel.kind) is Codebook:
            return {"room": room, "masked": True}
        first = self.found.get(0) or find(self._given, settings, 0)
        return {"room": len(first.world.concepts), "masked": False}

    def _every_seeds_names(self) -> tuple[Sequence[str], Sequence[Attribute]]:
        """Returns concepts and attributes among which are those of every seed."""
        worlds = [found.world for found in self.found.values()]
        sizes = np.max([[len(attribute.concepts) for attribute in world.attributes] for world in worlds], axis=0)
        if self.settings.discovery.method == "attributes":
            return names_of_values(sizes.tolist())
        return names_of_units(int(sizes[0]))

    def _scored_world(self, found: Found) -> World:
        """Data without labels take the found concepts as theirs."""
        if self._given.concepts:
            return self._given
        world = self._spread(found)
        rows = (world.objects[world.homes == home] for home in range(len(SPLITS)))
        phrases = {split: objects[first_of_each(objects)] for split, objects in zip(SPLITS, rows, strict=True)}
        names: dict[str, Json] = {"concepts": found.world.concepts, "attributes": found.world.attributes}
        return dataclasses.replace(world, phrases=phrases, holds_out=False, in_decompose=True, **names)

    def _spread(self, found: Found) -> World:
        if not found.concepts_of:
            return self._given
        return dataclasses.replace(self._given, objects=found.concepts_of(every_object(self._given)), unknown=None)

    @functools.cached_property
    def _singles(self) -> Singles | None:
        """A seed's words are named after the labels that it was allowed, where it was allowed a few of a user's."""
        if not (singles := super()._singles):
            return None
        given, attributes = self._given, attributes_of(self.data)
        for seed, world in self._worlds.items():
            if not given.concepts:
                singles.relabel(seed, world, world.attributes, world)
            elif self.settings.discovery.labels and given.homes is not None:
                singles.relabel(seed, world, attributes, self._spread(self.found[seed]))
        return singles

    def _make_training_task(self, rounds: str, batch: StageSettings | None) -> WorldTask:
        worlds, live_words = [found.world for found in self.found.values()], []
        if self.data["found"]["masked"]:
            live_words = [Codebook.words_for(self.settings.channel, len(world.concepts)) for world in worlds]
        return SeedwiseTask(self.runs, worlds, self.data, KINDS[rounds], batch, live_words=live_words)

    def _write_words(self, task: WorldTask, selected: Selected, first_row: int, folder: RunFolder) -> None:
        """Writes each of a user's objects with what every seed says of it alone."""
        world, channel, variables = self.world, task.channel, join(task.agents, selected.pair())
        talker, seen = Talker(task.game, task.agents, len(self.group.seeds)), every_object(world)
        length = channel.longest_message(world.phrase_length)
        assert world.name_of
        rows, text = np.flatnonzero(~selected.diverged).tolist(), io.StringIO()
        writer, order = csv.writer(text, lineterminator="\n"), list if channel.reads_in_order else sorted
        writer.writerow(["object", "split", *(f"seed {self.settings.seeds[row]}" for row in rows)])
        for start in range(0, len(seen.objects), 4 * PART):
            part = take(seen, np.s_[start : start + 4 * PART])
            inputs = inputs_of(world.stimuli, part)
            said = [
                talker.speak_of_each(take(variables, row), inputs, length, first_row + row).messages for row in rows
            ]
            for number, *messages in zip(part.objects.tolist(), *said, strict=True):
                split = "" if world.homes is None or world.homes[number] == LEFT_OUT else SPLITS[world.homes[number]]
                words = (" ".join(f"w{word}" for word in order(message)) for message in messages)
                writer.writerow([as_text(world.name_of(number)), split, *words])
        write_text(folder.path / "words.csv", text.getvalue())


def _described(concepts: Sequence[str], attributes: Sequence[Attribute]) -> dict[str, Json]:
    """Returns these as config.json has them."""
    columns = [attribute._asdict() | {"concepts": list(attribute.concepts)} for attribute in attributes]
    return {"concepts": list(concepts), "attributes": columns}
