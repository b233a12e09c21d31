"""What every world provides: objects, their concepts, phrase splits and a way to look at an object."""

import functools
import hashlib
import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import jax
import numpy as np
from jax import Array

from ctd_jax.errors import UserError
from ctd_jax.functional.deck import NO_CONCEPT
from ctd_jax.functional.rounds import Sightings
from ctd_jax.functional.vectors import Data
from ctd_jax.settings import Json, Settings
from ctd_jax.spelling import plain
from ctd_jax.worlds.kinds import find_rows, number_rows
from ctd_jax.worlds.readers.pictures import Ranges

__all__ = ["NO_CONCEPT", "SPLITS", "Data", "Sightings", "Stimuli", "World", "all_combinations", "split_phrases"]

SPLITS = ("train", "validation", "test")
FINGERPRINT_MARK = "2-"  # Sets a fingerprint apart from those of revision 1.

# Handwriting is dealt into piles. Each held-out split has two, so a round's agents never share a digit.
FIRST_PILE = {"train": 0, "validation": 1, "test": 3}


class Stimuli(Protocol):
    """A pytree of a world's arrays that turns sightings into agents' inputs on the device.

    An optional `kind` lets trained agents take more than arrays: `pictures` for images from 0 to 1, `concepts` for
    one-hot vectors, or `photographs` for ResNet-50 features.
    """

    @property
    def style_size(self) -> int: ...

    def observe(self, sightings: Sightings, training: bool) -> Array: ...


@dataclass(frozen=True)
class World:
    """A world on the host.

    Attributes:
        source: where the data came from, in words.
        concepts: the name of each concept id.
        objects: `[objects, attributes]` concept ids, padded with `NO_CONCEPT`.
        phrases: for each split, its composite phrases as `[phrases, length]` concept ids.
        stimuli: what agents see of an object.
        in_decompose, in_compose: which objects each stage may show; all by default.
        homes: for objects that are photographs, the index in `SPLITS` of the only split that may show each.
        notes: lines to print before training.
        ranges: the values that were read as black and white, for each depth of picture.
        computed_from: for stimuli that round differently by machine, returns a digest of what they come from.
    """

    source: str
    concepts: tuple[str, ...]
    objects: np.ndarray
    phrases: dict[str, np.ndarray]
    stimuli: Stimuli
    in_decompose: np.ndarray | bool = True
    in_compose: np.ndarray | bool = True
    homes: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    ranges: Ranges = field(default_factory=dict)
    computed_from: Callable[[], str] | None = None

    @property
    def composes(self) -> bool:
        """Whether there are composite phrases in every split. Without them only D applies."""
        return self.phrase_length > 1 and all(map(len, self.phrases.values()))

    @property
    def phrase_length(self) -> int:
        return self.phrases["train"].shape[1]

    @functools.cached_property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of what an agent sees of one object."""
        one = Sightings(np.zeros(1, np.int32), np.zeros((1, self.stimuli.style_size), "f"), np.zeros(1, np.int32))
        return jax.eval_shape(lambda stimuli, seen: stimuli.observe(seen, False), self.stimuli, one).shape[1:]

    def names(self, concepts: np.ndarray) -> list[str]:
        """Returns the names of a phrase's or an object's concepts."""
        return [self.concepts[concept] for concept in concepts if concept != NO_CONCEPT]

    def fingerprint(self) -> str:
        """Returns a digest of the data, its names and its splits, which tells whether two runs saw the same world."""
        seen = np.frombuffer(self.computed_from().encode(), np.uint8) if self.computed_from else self.stimuli
        names = np.frombuffer(json.dumps(list(map(plain, self.concepts))).encode(), np.uint8)
        return FINGERPRINT_MARK + _digest((self.objects, self.phrases, seen, self.homes, names))

    def had_unmarked_fingerprint(self, stored: Mapping[str, Json]) -> bool:
        """Tells whether this is the world of a run of revision 1, whose fingerprint had no names and all stimuli."""
        if list(map(plain, stored["concepts"])) != list(map(plain, self.concepts)):
            return False
        if stored["fingerprint"] == _digest((self.objects, self.phrases, self.stimuli, self.homes)):
            return True
        if unproven := bool(self.computed_from) and stored["source"] == self.source:
            logging.getLogger(__name__).warning(
                "warning: that run's fingerprint is of features, which differ between machines and versions. "
                "Its number of photographs and its categories are these, so it is taken to have had the same data."
            )
        return unproven


def _digest(arrays: Any) -> str:
    digest = hashlib.sha256()
    for array in jax.tree.leaves(arrays):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def refuse_source(settings: Settings) -> None:
    """Stops a generated world from seeming to have trained on someone's data."""
    if settings.data.source:
        raise UserError(f"The world {settings.world} is generated and takes no data.source; leave that key out.")


def all_combinations(sizes: tuple[int, ...]) -> np.ndarray:
    """Returns every object with one value per attribute. Concepts are numbered attribute by attribute."""
    values = np.indices(sizes).reshape(len(sizes), -1).T
    return (values + np.cumsum((0, *sizes[:-1]))).astype(np.int32)


def split_phrases(phrases: np.ndarray, sizes: tuple[int, int, int], seed: int) -> dict[str, np.ndarray]:
    """Deals disjoint random sets of phrases to training, validation and test."""
    shuffled = np.random.default_rng(seed).permutation(phrases)
    return dict(zip(SPLITS, np.split(shuffled, np.cumsum(sizes)), strict=False))


def padded(phrases: np.ndarray, width: int) -> np.ndarray:
    missing = width - phrases.shape[1]
    return np.pad(phrases, ((0, 0), (0, missing)), constant_values=NO_CONCEPT) if missing else phrases


def deal_homes(objects: np.ndarray, phrases: dict[str, np.ndarray], deal: tuple[int, ...], seed: int) -> np.ndarray:
    """Gives each picture one split: its phrase's if that is held out, or else the next in `deal`, kind by kind."""
    shuffled = np.random.default_rng(seed).permutation(len(objects))
    kinds, lengths = number_rows(objects)[0], (objects != NO_CONCEPT).sum(axis=1)
    homes = np.empty(len(objects), np.int32)
    homes[shuffled[np.lexsort((kinds[shuffled], lengths[shuffled]))]] = np.resize(deal, len(objects))
    for home in (1, 2):
        homes[find_rows(objects, padded(phrases[SPLITS[home]], objects.shape[1])) >= 0] = home
    return homes
