"""Scores a sender on single pictures, where the game always shows it several."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ctd_jax.data.concepts import NO_CONCEPT, Attribute
from ctd_jax.data.media import BY_INPUT_KIND
from ctd_jax.functional.types import Variables
from ctd_jax.metrics.familiarity import Familiar, fit_familiar
from ctd_jax.metrics.glossary import Glossary, Labelled, fit_glossary, named
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.talking import Spoken, Talker
from ctd_jax.settings import Json
from ctd_jax.training.binding import join
from ctd_jax.training.programs import LIGHT, for_cpu
from ctd_jax.training.selection import Selected
from ctd_jax.training.state import digest_of, take
from ctd_jax.training.transcripts import Scores
from ctd_jax.worlds import Observations, World
from ctd_jax.worlds.base import SPLITS
from ctd_jax.zoo.ctd.comparison import Comparison, share
from ctd_jax.zoo.ctd.failures import Reading, find_failures
from ctd_jax.zoo.ctd.gallery import inputs_of
from ctd_jax.zoo.ctd.labels import labels_of, single_objects
from ctd_jax.zoo.ctd.task import WorldTask

PART = 512
FAMILIAR_OBJECTS = 2000


class Named(NamedTuple):
    glossary: Glossary
    confidences: np.ndarray
    scores: dict[str, float | None]
    familiar: Familiar | None = None


def has_singles(world: World, input_kind: str) -> bool:
    return input_kind in BY_INPUT_KIND or (input_kind == "arrays" and bool(world.attributes))


class Labels(NamedTuple):
    """What a seed is scored against, in `world`, and what names its words. Both are as `labels_of` gives them."""

    world: World
    attributes: Sequence[Attribute]
    scored: np.ndarray
    taught: np.ndarray


class Singles:
    """Some pictures of each split, with their labels. The pictures are the same for every seed and regime."""

    def __init__(self, task: WorldTask, rows: int, attributes: Sequence[Attribute], has_labels: bool) -> None:
        """`rows` counts the seeds of all the runs that train together. Found concepts are no labels."""
        world, settings, self._agents = task.world, task.settings, task.agents
        self._split = settings.evaluation.split
        drawn = {split: single_objects(world, settings, split) for split in SPLITS[: SPLITS.index(self._split) + 1]}
        self._stimuli, self._seen = world.stimuli, Observations(*map(np.concatenate, zip(*drawn.values(), strict=True)))
        self._splits = np.repeat(list(drawn), [len(seen.objects) for seen in drawn.values()])
        self._labels = dict.fromkeys(settings.seeds, self._labels_in(world, attributes, world))
        self._talker = Talker(task.game, task.agents, rows, for_cpu(LIGHT))
        self._comparison = Comparison(world, settings, np.asarray(drawn[self._split].objects), has_labels)
        self._examples = drawn if world.homes is not None else {}
        self._length = task.channel.longest_message(world.phrase_length)
        self._known: dict[tuple[int, bytes], Named] = {}  # D and CtD-ZS have one sender, and CtD often keeps it.

    def relabel(self, seed: int, world: World, attributes: Sequence[Attribute], taught: World) -> None:
        """Gives one seed other labels for the same objects. Those of `taught` name and calibrate its words."""
        self._labels[seed] = self._labels_in(world, attributes, taught)

    def score(self, regime: str, selected: Selected, first_row: int, folder: RunFolder) -> list[Scores]:
        """Writes the glossaries of a run's seeds and where they fail, and returns their scores."""
        seeds, variables = list(self._labels), join(self._agents, selected.pair())
        rows = np.flatnonzero(~selected.diverged).tolist()
        found = self._named({seeds[row]: (first_row + row, take(variables, row)) for row in rows})
        if found:
            glossaries = {str(seed): read.glossary._asdict() for seed, read in found.items()}
            folder.write_singles(regime, {"glossaries": glossaries} | self._failures(found))
        if familiar := {seed: read.familiar._asdict() for seed, read in found.items() if read.familiar}:
            folder.write_familiar(regime, familiar)
        return [found[seed].scores | self._comparison.baseline_scores if seed in found else {} for seed in seeds]

    def _labels_in(self, world: World, attributes: Sequence[Attribute], taught: World) -> Labels:
        objects, taught = np.asarray(self._seen.objects), dataclasses.replace(taught, concepts=world.concepts)
        return Labels(world, attributes, labels_of(world, objects), labels_of(taught, objects))

    def _failures(self, found: Mapping[int, Named]) -> dict[str, Json]:
        """Counts the seeds that are scored in the same world as the first."""
        first = self._labels[next(iter(found))]
        confidences = [read.confidences for seed, read in found.items() if self._labels[seed].world is first.world]
        reading = Reading(self._seen, self._splits, first.scored, confidences)
        return find_failures(first.world, first.attributes, reading, self._split)

    def _named(self, senders: Mapping[int, tuple[int, Variables]]) -> dict[int, Named]:
        """Takes each seed's row and its variables."""
        keys = {seed: (row, digest_of(variables)) for seed, (row, variables) in senders.items()}
        spoken: dict[int, list[Spoken]] = {seed: [] for seed, key in keys.items() if key not in self._known}
        for start in range(0, len(self._splits), PART) if spoken else ():
            inputs = inputs_of(self._stimuli, take(self._seen, np.s_[start : start + PART]))
            for seed, parts in spoken.items():
                row, variables = senders[seed]
                parts.append(self._talker.speak_of_each(variables, inputs, self._length, row))
        for seed, parts in spoken.items():
            whole = Spoken(*map(np.concatenate, zip(*parts, strict=True)))
            self._known[keys[seed]] = self._read(whole, self._labels[seed])._replace(
                familiar=self._familiar(*senders[seed])
            )
        return {seed: self._known[key] for seed, key in keys.items()}

    def _familiar(self, row: int, variables: Variables) -> Familiar | None:
        """Describes what a user's objects look like to one sender."""
        if not self._examples:
            return None

        def features(seen: Observations) -> np.ndarray:
            order = np.random.default_rng(0).permutation(len(seen.objects))[:FAMILIAR_OBJECTS]
            parts = (
                inputs_of(self._stimuli, take(seen, rows)) for rows in np.split(order, range(PART, len(order), PART))
            )
            return np.concatenate([self._talker.features_of(variables, inputs, row) for inputs in parts])

        return fit_familiar(features(self._examples["train"]), features(self._examples["validation"]))

    def _read(self, spoken: Spoken, labels: Labels) -> Named:
        training, validation = (
            Labelled(spoken.evidence[self._splits == split], labels.taught[self._splits == split])
            for split in SPLITS[:2]
        )
        glossary = fit_glossary(training, validation, labels.attributes)
        confidences = glossary.confidences(spoken.evidence, labels.attributes).astype(np.float32)
        scored = self._splits == self._split
        scores = self._comparison.accuracies(named(confidences[scored], labels.attributes), labels.scored[scored])
        whole, messages = np.flatnonzero(scored & (labels.scored >= 0).all(axis=1)), spoken.messages
        exact = [
            sorted(messages[row]) == sorted(glossary.words[concept] for concept in concepts if concept != NO_CONCEPT)
            for row, concepts in zip(whole, labels.world.objects[self._seen.objects[whole]].tolist(), strict=True)
        ]
        return Named(glossary, confidences, scores | {"single_exact": share(exact)})
