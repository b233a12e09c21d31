"""Scores a sender on single pictures, where the game always shows it several."""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ctd_jax.concepts import NO_CONCEPT, Attribute
from ctd_jax.engine.programs import LIGHT, for_cpu
from ctd_jax.engine.selection import Selected
from ctd_jax.engine.state import take
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game
from ctd_jax.games.each import Speaker, Spoken
from ctd_jax.metrics.glossary import Glossary, Labelled, fit_glossary, named
from ctd_jax.runs.folder import RunFolder
from ctd_jax.settings import Settings
from ctd_jax.systems.ctd.failures import Reading, find_failures
from ctd_jax.systems.ctd.gallery import inputs_of
from ctd_jax.worlds import Sightings, World
from ctd_jax.worlds.base import FIRST_PILE, SPLITS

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


class Singles:
    """Some pictures of each split, with their labels. They are the same for every seed and regime."""

    def __init__(
        self, world: World, game: Game, settings: Settings, attributes: Sequence[Attribute], taught: World
    ) -> None:
        """`taught` has the same objects, with the labels by which words are named and calibrated."""
        self._world, self._attributes, self._split = world, attributes, settings.evaluation.split
        drawn = {split: single_objects(world, settings, split) for split in SPLITS[: SPLITS.index(self._split) + 1]}
        self._seen = Sightings(*map(np.concatenate, zip(*drawn.values(), strict=True)))
        self._splits = np.repeat(list(drawn), [len(own.objects) for own in drawn.values()])
        self._labels = labels_of(world, np.asarray(self._seen.objects))
        self._taught = labels_of(dataclasses.replace(taught, concepts=world.concepts), np.asarray(self._seen.objects))
        self._speak = Speaker(game, game.channel.longest_message(world.phrase_length), for_cpu(LIGHT))
        self._known: dict[bytes, Named] = {}  # D and CtD-ZS have one sender, and CtD often keeps it.

    def score(self, regime: str, selected: Selected, seeds: Sequence[int], folder: RunFolder) -> list[dict[str, Any]]:
        """Writes the seeds' glossaries and where they fail, and returns their scores."""
        rows = np.flatnonzero(~selected.diverged).tolist()
        found = dict(zip(rows, self._named([take(selected.variables, row) for row in rows]), strict=True))
        if found:
            reading = Reading(self._seen, self._splits, self._labels, [own.confidences for own in found.values()])
            glossaries = {str(seeds[row]): own.glossary._asdict() for row, own in found.items()}
            folder.write_singles(
                regime, {"glossaries": glossaries} | find_failures(self._world, self._attributes, reading, self._split)
            )
        return [found[row].scores if row in found else {} for row in range(len(seeds))]

    def _named(self, senders: list[PyTree]) -> list[Named]:
        keys = [hashlib.sha256(b"".join(leaf.tobytes() for leaf in jax.tree.leaves(own))).digest() for own in senders]
        new = {key: own for key, own in zip(keys, senders, strict=True) if key not in self._known}
        spoken: dict[bytes, list[Spoken]] = {key: [] for key in new}
        for start in range(0, len(self._labels) * bool(new), PART):
            inputs = inputs_of(self._world.stimuli, take(self._seen, np.s_[start : start + PART]))
            for key, variables in new.items():
                spoken[key].append(self._speak(variables, inputs))
        for key, parts in spoken.items():
            self._known[key] = self._read(Spoken(*map(np.concatenate, zip(*parts, strict=True))))
        return [self._known[key] for key in keys]

    def _read(self, spoken: Spoken) -> Named:
        seen = (
            Labelled(spoken.evidence[rows], self._taught[rows]) for rows in (self._splits == own for own in SPLITS[:2])
        )
        glossary = fit_glossary(next(seen), next(seen), self._attributes)
        confidences = glossary.confidences(spoken.evidence, self._attributes).astype(np.float32)
        scored = self._splits == self._split
        right = ((named(confidences, self._attributes) == self._labels) | (self._labels < 0)).all(axis=1)
        whole, messages = np.flatnonzero(scored & (self._labels >= 0).all(axis=1)), spoken.messages
        exact = [
            sorted(messages[row]) == sorted(glossary.words[own] for own in concepts if own != NO_CONCEPT)
            for row, concepts in zip(whole, self._world.objects[self._seen.objects[whole]].tolist(), strict=True)
        ]
        return Named(glossary, confidences, {"single_acc": _share(right[scored]), "single_exact": _share(exact)})


def labels_of(world: World, objects: np.ndarray) -> np.ndarray:
    """Returns `[objects, concepts]`: 1 where an object has the concept, 0 where it lacks it, and -1 where unknown."""
    labels = np.zeros((len(objects), len(world.concepts) + 1), np.int8)
    np.put_along_axis(labels, world.objects[objects], 1, axis=1)
    unknown = 0 if world.unknown is None else world.unknown.cells[objects][:, world.unknown.attribute_of]
    return labels[:, :-1] - unknown


def single_objects(world: World, settings: Settings, split: str) -> Sightings:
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
    return Sightings(objects.astype(np.int32), styles, np.full(len(objects), FIRST_PILE[split], np.int32))


def _share(marks: Sequence[bool] | np.ndarray) -> float | None:
    return float(np.mean(marks)) if len(marks) else None
