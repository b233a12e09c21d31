"""What every world provides: objects, their concepts, the splits of its phrases, and the agents' inputs."""

import functools
import hashlib
import itertools
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import jax
import numpy as np
from jax import Array
from PIL.Image import Image

from ctd_jax.data.concepts import NO_CONCEPT, VALUE, Attribute, ConceptIds
from ctd_jax.data.kinds import find_rows
from ctd_jax.data.readers.pictures import Ranges
from ctd_jax.data.spelling import plain
from ctd_jax.data.splits import SPLITS, Phrases, SplitIds
from ctd_jax.errors import UserError
from ctd_jax.functional.rounds import Observations
from ctd_jax.functional.sampler import Unknown
from ctd_jax.functional.vectors import PyTree
from ctd_jax.settings import Json, Settings
from ctd_jax.settings.reading import When, reads

FINGERPRINT_MARK = "2-"  # A prefix that tells a fingerprint from those of format 1.

# Handwriting is divided into subsets, and this is each split's first. A held-out split has two, so that the agents of
# a round never see the same image.
FIRST_PILE = {"train": 0, "validation": 1, "test": 3}


WITH_ORACLE = When("decompose.oracle is on", lambda run: run.settings.has_oracle)
PAPER_PROTOCOL = reads(data="strict_holdout", when=WITH_ORACLE)  # What a world with `paper_protocol` reads.


class Stimuli(Protocol):
    """A pytree of a world's arrays that turns observations into agents' inputs on the device.

    It may have two more attributes. `kind` tells loaded agents what else to accept besides arrays: `pictures` for
    images from 0 to 1, `concepts` for one-hot vectors, and `photographs`, `sounds` or `texts` for the features of
    those. `styled_in_training_only` says that objects are augmented only in training, so that scoring encodes each
    one once.
    """

    @property
    def style_size(self) -> int:
        """How many uniform draws one observation needs, for noise or rendering. It may be 0."""

    def observe(self, observations: Observations, training: bool) -> Array:
        """Returns the `[n, *input_shape]` inputs of `n` observations. It is called under `jit`."""


@dataclass(frozen=True)
class World:
    """A data set of objects and their concepts, on the host.

    A concept is one value of an attribute, such as red. A composite phrase is the concepts that describe an object.

    Attributes:
        source: where the data came from, in words.
        concepts: the name of each concept id.
        objects: `[objects, attributes]` concept ids, padded with `NO_CONCEPT`.
        phrases: for each split, its composite phrases as `[phrases, length]` concept ids.
        stimuli: turns objects into the agents' inputs.
        in_decompose, in_compose: `[objects]`, true for those that each stage may show. By default all may be shown.
        homes: `[objects]`, the index in `SPLITS` of the only split that may show each, or -1. It is for objects that
            are fixed inputs, such as photographs.
        notes: lines to print before training.
        ranges: the pixel values that were read as black and white, for each bit depth.
        computed_from: returns a digest of what the stimuli are computed from, if they round differently by machine.
        attributes: the columns that the concepts came from, if there were any.
        unknown: the labels that are missing. COMPOSE must not show those objects.
        reading: what trained agents need in order to read new objects. A run stores it under `data` in its results.
        name_of, thumbnail: return an object's name and its picture, given its id.
        excerpt: returns what a report shows of an object that is no picture: its `text`, or its `mp3` in base 64.
        holds_out: if false, every split has all the phrases, and training sees them.
        roles: the number of equal parts of a phrase whose order matters, such as the two digits of a number.
        swaps_are_hard: objects with a phrase's concepts in other roles are distractors, and are the only hard ones.
        paper_protocol: DECOMPOSE may show held-out combinations, as in the paper, unless `data.strict_holdout` is set.
    """

    source: str
    concepts: tuple[str, ...]
    objects: ConceptIds
    phrases: Phrases
    stimuli: Stimuli
    in_decompose: np.ndarray | bool = True
    in_compose: np.ndarray | bool = True
    homes: SplitIds | None = None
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
    excerpt: Callable[[int], Mapping[str, str]] | None = None

    @property
    def composes(self) -> bool:
        """Whether every split has composite phrases. Without them, only DECOMPOSE can run."""
        return (self.phrase_length > 1 or not self.holds_out) and all(map(len, self.phrases.values()))

    @property
    def phrase_length(self) -> int:
        return self.phrases["train"].shape[1]

    @functools.cached_property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of what an agent sees of one object."""
        first = Observations(np.zeros(1, np.int32), np.zeros((1, self.stimuli.style_size), "f"), np.zeros(1, np.int32))
        return jax.eval_shape(lambda stimuli, batch: stimuli.observe(batch, False), self.stimuli, first).shape[1:]

    def labelled_in(self, split: str) -> np.ndarray:
        """Returns the ids of a split's objects that have some label. In `train`, only those that a stage may show."""
        labelled = (self.homes == SPLITS.index(split)) & (self.unknown is None or ~self.unknown.cells.all(axis=1))
        if self.attributes and split == "train":
            labelled &= self.in_decompose | (find_rows(self.objects, self.phrases[split]) >= 0)
        return np.flatnonzero(labelled)

    def names(self, concepts: np.ndarray) -> list[str]:
        """Returns the names of a phrase's or an object's concepts."""
        return [self.concepts[concept] for concept in concepts if concept != NO_CONCEPT]

    def fingerprint(self) -> str:
        """Returns a digest of the data, its names and its splits, which tells whether two runs saw the same world."""
        inputs = np.frombuffer(self.computed_from().encode(), np.uint8) if self.computed_from else self.stimuli
        names = np.frombuffer(json.dumps(list(map(plain, self.concepts))).encode(), np.uint8)
        strict = np.ones(1, bool) if self._strict_by_phrase else None
        return FINGERPRINT_MARK + _digest((self.objects, self.phrases, inputs, self.homes, names, self.unknown, strict))

    def had_unmarked_fingerprint(self, stored: Mapping[str, Json]) -> bool:
        """Tells whether a run of format 1 saw this world. Its fingerprint covered all the stimuli, and no names."""
        if self._strict_by_phrase or list(map(plain, stored["concepts"])) != list(map(plain, self.concepts)):
            return False
        return stored["fingerprint"] == _digest((self.objects, self.phrases, self.stimuli, self.homes))

    @property
    def _strict_by_phrase(self) -> bool:
        """Whether DECOMPOSE withholds objects by their phrases alone. Nothing else in the fingerprint shows this."""
        return self.homes is None and self.holds_out and self.composes and not self.paper_protocol


def _digest(arrays: PyTree) -> str:
    digest = hashlib.sha256()
    for array in jax.tree.leaves(arrays):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def refuse_source(settings: Settings) -> None:
    """Refuses `data.source` in a generated world, which would otherwise ignore it in silence."""
    if settings.data.source:
        raise UserError(f"The world {settings.world} is generated and takes no data.source; leave that key out.")


def all_combinations(sizes: tuple[int, ...]) -> ConceptIds:
    """Lists every object that has one value of each attribute.

    Args:
        sizes: how many values each attribute has.

    Returns:
        `[prod(sizes), len(sizes)]` concept ids. Each attribute's ids follow those of the attribute before it.
    """
    values = np.indices(sizes).reshape(len(sizes), -1).T
    return (values + np.cumsum((0, *sizes[:-1]))).astype(np.int32)


def attributes_in_turn(sizes: Mapping[str, int]) -> tuple[Attribute, ...]:
    """Returns the attributes of `all_combinations`, given how many values each has."""
    ends = itertools.accumulate(sizes.values())
    return tuple(
        Attribute(name, VALUE, list(range(end - sizes[name], end))) for name, end in zip(sizes, ends, strict=True)
    )


def split_phrases(phrases: ConceptIds, sizes: tuple[int, int, int], seed: int) -> Phrases:
    """Splits phrases at random into disjoint sets for training, validation and test.

    Args:
        phrases: `[phrases, length]` concept ids.
        sizes: how many each split gets. Any further phrases are left out.
        seed: fixes the split.

    Returns:
        The phrases of `train`, `validation` and `test`, as `World.phrases` takes them.
    """
    shuffled = np.random.default_rng(seed).permutation(phrases)
    return dict(zip(SPLITS, np.split(shuffled, np.cumsum(sizes)), strict=False))
