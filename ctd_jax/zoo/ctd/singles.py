"""Scores a sender on single pictures, where the game always shows it several."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ctd_jax.data.concepts import NO_CONCEPT, Attribute
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game
from ctd_jax.games.each import Speaker, Spoken
from ctd_jax.metrics.glossary import Glossary, Labelled, fit_glossary, named
from ctd_jax.runs.folder import RunFolder
from ctd_jax.settings import Settings
from ctd_jax.training.programs import LIGHT, for_cpu
from ctd_jax.training.selection import Selected
from ctd_jax.training.state import take
from ctd_jax.worlds import Observations, World
from ctd_jax.worlds.base import FIRST_PILE, SPLITS
from ctd_jax.zoo.ctd.failures import Reading, find_failures
from ctd_jax.zoo.ctd.gallery import inputs_of

MAX_PICTURES = 5000  # Of each split. A larger one is sampled.
PART = 512


class Named(NamedTuple):
    glossary: Glossary
    confidences: np.ndarray
    scores: dict[str, float | None]


def has_singles(world: World, game: Game, kind: str) -> bool:
    """A game with a forward pass of its own may have no `Sender` to ask."""
    seen = kind in ("pictures", "photographs") or (kind == "arrays" and bool(world.attributes))
    return seen and game.channel.has_words and type(game).__call__ is Game.__call__


class Labels(NamedTuple):
    """What a seed is scored against, in `world`, and what names its words. Both are as `labels_of` gives them."""

    world: World
    attributes: Sequence[Attribute]
    scored: np.ndarray
    taught: np.ndarray


class Singles:
    """Some pictures of each split, with their labels. The pictures are the same for every seed and regime."""

    def __init__(
        self, world: World, game: Game, settings: Settings, attributes: Sequence[Attribute], taught: World
    ) -> None:
        """`taught` has the same objects, with the labels by which words are named and calibrated."""
        self._split = settings.evaluation.split
        drawn = {split: single_objects(world, settings, split) for split in SPLITS[: SPLITS.index(self._split) + 1]}
        self._stimuli, self._seen = world.stimuli, Observations(*map(np.concatenate, zip(*drawn.values(), strict=True)))
        self._splits = np.repeat(list(drawn), [len(seen.objects) for seen in drawn.values()])
        self._labels = dict.fromkeys(settings.seeds, self._labels_in(world, attributes, taught))
        self._speak = Speaker(game, game.channel.longest_message(world.phrase_length), for_cpu(LIGHT))
        self._known: dict[tuple[int, bytes], Named] = {}  # D and CtD-ZS have one sender, and CtD often keeps it.

    def relabel(self, seed: int, world: World, attributes: Sequence[Attribute], taught: World) -> None:
        """Gives one seed other labels for the same objects."""
        self._labels[seed] = self._labels_in(world, attributes, taught)

    def score(self, regime: str, selected: Selected, seeds: Sequence[int], folder: RunFolder) -> list[dict[str, Any]]:
        """Writes the seeds' glossaries and where they fail, and returns their scores."""
        rows = np.flatnonzero(~selected.diverged).tolist()
        found = self._named({seeds[row]: take(selected.variables, row) for row in rows})
        if found:
            glossaries = {str(seed): one.glossary._asdict() for seed, one in found.items()}
            folder.write_singles(regime, {"glossaries": glossaries} | self._failures(found))
        return [found[seed].scores if seed in found else {} for seed in seeds]

    def _labels_in(self, world: World, attributes: Sequence[Attribute], taught: World) -> Labels:
        objects, taught = np.asarray(self._seen.objects), dataclasses.replace(taught, concepts=world.concepts)
        return Labels(world, attributes, labels_of(world, objects), labels_of(taught, objects))

    def _failures(self, found: Mapping[int, Named]) -> dict[str, Any]:
        """Counts the seeds that are scored in the same world as the first."""
        first = self._labels[next(iter(found))]
        confidences = [one.confidences for seed, one in found.items() if self._labels[seed].world is first.world]
        reading = Reading(self._seen, self._splits, first.scored, confidences)
        return find_failures(first.world, first.attributes, reading, self._split)

    def _named(self, senders: Mapping[int, PyTree]) -> dict[int, Named]:
        keys = {seed: (seed, _digest(variables)) for seed, variables in senders.items()}
        spoken: dict[int, list[Spoken]] = {seed: [] for seed, key in keys.items() if key not in self._known}
        for start in range(0, len(self._splits), PART) if spoken else ():
            inputs = inputs_of(self._stimuli, take(self._seen, np.s_[start : start + PART]))
            for seed, parts in spoken.items():
                parts.append(self._speak(senders[seed], inputs))
        for seed, parts in spoken.items():
            whole = Spoken(*map(np.concatenate, zip(*parts, strict=True)))
            self._known[keys[seed]] = self._read(whole, self._labels[seed])
        return {seed: self._known[key] for seed, key in keys.items()}

    def _read(self, spoken: Spoken, labels: Labels) -> Named:
        training, validation = (
            Labelled(spoken.evidence[self._splits == split], labels.taught[self._splits == split])
            for split in SPLITS[:2]
        )
        glossary = fit_glossary(training, validation, labels.attributes)
        confidences = glossary.confidences(spoken.evidence, labels.attributes).astype(np.float32)
        scored = self._splits == self._split
        right = ((named(confidences, labels.attributes) == labels.scored) | (labels.scored < 0)).all(axis=1)
        whole, messages = np.flatnonzero(scored & (labels.scored >= 0).all(axis=1)), spoken.messages
        exact = [
            sorted(messages[row]) == sorted(glossary.words[concept] for concept in concepts if concept != NO_CONCEPT)
            for row, concepts in zip(whole, labels.world.objects[self._seen.objects[whole]].tolist(), strict=True)
        ]
        return Named(glossary, confidences, {"single_acc": _share(right[scored]), "single_exact": _share(exact)})


def labels_of(world: World, objects: np.ndarray) -> np.ndarray:
    """Returns `[objects, concepts]`: 1 where an object has the concept, 0 where it lacks it, and -1 where unknown."""
    labels = np.zeros((len(objects), len(world.concepts) + 1), np.int8)
    np.put_along_axis(labels, world.objects[objects], 1, axis=1)
    unknown = 0 if world.unknown is None else world.unknown.cells[objects][:, world.unknown.attribute_of]
    return labels[:, :-1] - unknown


def single_objects(world: World, settings: Settings, split: str) -> Observations:
    """A user's pictures come once each. A world that makes its pictures makes as many as there are rounds."""
    rng = np.random.default_rng([settings.data.seed, SPLITS.index(split), 2])
    if world.homes is None:
        scored = settings.evaluation
        count = min(scored.rounds if split == scored.split else scored.validation_rounds, MAX_PICTURES)
        shown = np.flatnonzero(np.broadcast_to(world.in_compose, len(world.objects)))
        objects = np.resize(rng.permutation(shown), count)
    else:
        objects = np.sort(rng.permutation(world.labelled_in(split))[:MAX_PICTURES])
    styles = rng.random((len(objects), world.stimuli.style_size), np.float32)
    return Observations(objects.astype(np.int32), styles, np.full(len(objects), FIRST_PILE[split], np.int32))


def _digest(variables: PyTree) -> bytes:
    return hashlib.sha256(b"".join(leaf.tobytes() for leaf in jax.tree.leaves(variables))).digest()


def _share(marks: Sequence[bool] | np.ndarray) -> float | None:
    return float(np.mean(marks)) if len(marks) else None
