"""What every world provides: objects, their concepts, phrase splits and a way to look at an object."""

import functools
import hashlib
import itertools
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import jax
import numpy as np
from jax import Array
from PIL.Image import Image

from ctd_jax.data.concepts import NO_CONCEPT, VALUE, Attribute
from ctd_jax.data.kinds import find_rows
from ctd_jax.data.readers.pictures import Ranges
from ctd_jax.data.spelling import plain
from ctd_jax.data.splits import SPLITS, deal_homes
from ctd_jax.errors import UserError
from ctd_jax.functional.rounds import Observations
from ctd_jax.functional.sampler import Unknown
from ctd_jax.functional.vectors import Data
from ctd_jax.settings import Json, Settings

__all__ = [
    "NO_CONCEPT",
    "SPLITS",
    "Data",
    "Observations",
    "Stimuli",
    "Unknown",
    "World",
    "all_combinations",
    "deal_homes",
    "split_phrases",
]

FINGERPRINT_MARK = "2-"  # Sets a fingerprint apart from those of revision 1.

# Handwriting is dealt into piles. Each held-out split has two, so a round's agents never share a digit.
FIRST_PILE = {"train": 0, "validation": 1, "test": 3}


class Stimuli(Protocol):
    """A pytree of a world's arrays that turns observations into agents' inputs on the device.

    An optional `kind` lets trained agents take more than arrays: `pictures` for images from 0 to 1, `concepts` for
    one-hot vectors, or `photographs` for a backbone's features. An optional `styled_in_training_only` says that a
    scored object always looks the same, so that it is encoded once.
    """

    @property
    def style_size(self) -> int: ...

    def observe(self, observations: Observations, training: bool) -> Array: ...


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
        homes: for objects that are photographs, the index in `SPLITS` of the only split that may show each, or -1.
        notes: lines to print before training.
        ranges: the values that were read as black and white, for each depth of picture.
        computed_from: for stimuli that round differently by machine, returns a digest of what they come from.
        attributes: the columns that the concepts came from, if there were any.
        unknown: which attributes of which objects nobody has labelled. COMPOSE must not show those objects.
        reading: what trained agents need to read new objects, which a run keeps with what it says of its data.
        name_of, thumbnail: return what to call an object, and its picture.
        holds_out: if false, every split has all the phrases, and training sees them.
        roles: a phrase is so many equal stretches of concepts, as the two digits of a number are.
        swaps_are_hard: objects with a phrase's concepts in other roles are distractors, and are the only hard ones.
        paper_protocol: DECOMPOSE may show held-out combinations, as in the paper, unless `data.strict_holdout` is set.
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
    attributes: tuple[Attribute, ...] = ()
    unknown: Unknown | None = None
    reading: Mapping[str, Json] = field(default_factory=dict)
    name_of: Callable[[int], str] | None = None
    thumbnail: Callable[[int], Image] | None = None
    holds_out: bool = True
    roles: int = 1
    swaps_are_hard: bool = False
    paper_protocol: bool = False

    @property
    def composes(self) -> bool:
        """Whether there are composite phrases in every split. Without them only D applies."""
        return (self.phrase_length > 1 or not self.holds_out) and all(map(len, self.phrases.values()))

    @property
    def phrase_length(self) -> int:
        return self.phrases["train"].shape[1]

    @functools.cached_property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of what an agent sees of one object."""
        one = Observations(np.zeros(1, np.int32), np.zeros((1, self.stimuli.style_size), "f"), np.zeros(1, np.int32))
        return jax.eval_shape(lambda stimuli, seen: stimuli.observe(seen, False), self.stimuli, one).shape[1:]

    def labelled_in(self, split: str) -> np.ndarray:
        """Returns the objects of a split's own that have some label. Of training's, those that a stage may show."""
        own = (self.homes == SPLITS.index(split)) & (self.unknown is None or ~self.unknown.cells.all(axis=1))
        if self.attributes and split == "train":
            own &= self.in_decompose | (find_rows(self.objects, self.phrases[split]) >= 0)
        return np.flatnonzero(own)

    def names(self, concepts: np.ndarray) -> list[str]:
        """Returns the names of a phrase's or an object's concepts."""
        return [self.concepts[concept] for concept in concepts if concept != NO_CONCEPT]

    def fingerprint(self) -> str:
        """Returns a digest of the data, its names and its splits, which tells whether two runs saw the same world."""
        seen = np.frombuffer(self.computed_from().encode(), np.uint8) if self.computed_from else self.stimuli
        names = np.frombuffer(json.dumps(list(map(plain, self.concepts))).encode(), np.uint8)
        strict = np.ones(1, bool) if self._strict_by_phrase else None
        return FINGERPRINT_MARK + _digest((self.objects, self.phrases, seen, self.homes, names, self.unknown, strict))

    def had_unmarked_fingerprint(self, stored: Mapping[str, Json]) -> bool:
        """Tells whether this is the world of a run of revision 1, whose fingerprint had no names and all stimuli."""
        if self._strict_by_phrase or list(map(plain, stored["concepts"])) != list(map(plain, self.concepts)):
            return False
        return stored["fingerprint"] == _digest((self.objects, self.phrases, self.stimuli, self.homes))

    @property
    def _strict_by_phrase(self) -> bool:
        """Whether DECOMPOSE leaves out objects for their phrases alone, which no other field of the digest shows."""
        return self.homes is None and self.holds_out and self.composes and not self.paper_protocol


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


def attributes_in_turn(sizes: Mapping[str, int]) -> tuple[Attribute, ...]:
    """Returns the attributes of `all_combinations`, given how many values each has."""
    ends = itertools.accumulate(sizes.values())
    return tuple(
        Attribute(name, VALUE, list(range(end - sizes[name], end))) for name, end in zip(sizes, ends, strict=True)
    )


def split_phrases(phrases: np.ndarray, sizes: tuple[int, int, int], seed: int) -> dict[str, np.ndarray]:
    """Deals disjoint random sets of phrases to training, validation and test."""
    shuffled = np.random.default_rng(seed).permutation(phrases)
    return dict(zip(SPLITS, np.split(shuffled, np.cumsum(sizes)), strict=False))
