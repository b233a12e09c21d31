"""The table from which rounds are drawn: the phrases that they may ask for, and the objects that they may show.

A concept is one value of an attribute, such as red. A phrase is the concepts that a round's targets have in common.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np
from numpy.typing import ArrayLike

from ctd_jax.data.concepts import NO_CONCEPT

EitherArray: TypeAlias = Any  # A NumPy array on the host, or a JAX array in a step. The same code runs on both.

_STATIC = {"static": True}
MISS = 1e-9  # How rarely a fixed number of tries may fail to find a distractor.
SCARCE_SHARE = 1 / 32  # If a smaller share of objects are a phrase's distractors, they are listed.


def tries_for(share: float) -> int:
    """Returns how many random objects to try, if at least this share of them are distractors."""
    return max(1, math.ceil(math.log(MISS) / math.log(max(1 - share, MISS))))


class DistractorLists(NamedTuple):
    """The distractors of `phrases[p]` are among `objects[starts[p]:][:counts[p]]`."""

    objects: EitherArray
    starts: EitherArray
    counts: EitherArray


class BalancedOrder(NamedTuple):
    """An order of objects that mixes concepts evenly. Position `p` shows any of `objects[starts[p]:][:counts[p]]`."""

    objects: EitherArray
    starts: EitherArray
    counts: EitherArray


class Unknown(NamedTuple):
    """The labels that are missing.

    Attributes:
        cells: `[objects, attributes]`, true where an object's attribute has no label.
        attribute_of: `[concepts]`, each concept's column in `cells`.
    """

    cells: EitherArray
    attribute_of: EitherArray


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RoundSampler:
    """A pytree from which rounds are drawn.

    Its methods take NumPy or JAX arrays of concept ids, and broadcast over all but the last axis.

    Attributes:
        objects: `[objects, attributes]` concept ids of the whole world.
        visible: the ids of the objects that rounds may show.
        phrases: `[phrases, length]` concept ids.
        members, starts, counts: the targets of `phrases[p]` are the objects `members[starts[p]:][:counts[p]]`.
        composite: whether a phrase describes a whole object. Otherwise it is a single concept.
        mirror_distractors: whether an object with a phrase's concepts in another order, as 73 for 37, is a distractor.
        mixed: whether there are phrases of every length, padded with `NO_CONCEPT`.
        objects_are_images: whether an object is one fixed input, and not a class that is rendered anew each time.
        balanced_order: if given, a pool is a run of this order in place of independent draws.
        rivals: lists of distractors, if some phrase has few. Otherwise distractors are drawn from `visible`.
        unknown: the missing labels. Only a sampler of single concepts has any.
        bounds: `[phrases - 1]` cumulative probabilities, if phrases are not drawn uniformly.
        swaps_are_hard: whether the hard distractors are the objects with a phrase's concepts in other roles.
        weights: `[objects]`, what each counts for in the loss of a game that weighs them.
        tries: how many objects an accelerator draws in search of each distractor. A CPU draws until it has one.
    """

    objects: np.ndarray
    visible: np.ndarray
    phrases: np.ndarray
    members: np.ndarray
    starts: np.ndarray
    counts: np.ndarray
    composite: bool = field(metadata=_STATIC)
    mirror_distractors: bool = field(metadata=_STATIC)
    mixed: bool = field(default=False, metadata=_STATIC)
    objects_are_images: bool = field(default=False, metadata=_STATIC)
    balanced_order: BalancedOrder | None = None
    rivals: DistractorLists | None = None
    unknown: Unknown | None = None
    bounds: np.ndarray | None = None
    swaps_are_hard: bool = field(default=False, metadata=_STATIC)
    weights: np.ndarray | None = None
    tries: int = field(default=tries_for(SCARCE_SHARE), metadata=_STATIC)

    @property
    def kind(self) -> str:
        """What its phrases are, in words."""
        return "composite" if self.composite else "single-concept"

    def distractor_lists(self, phrases: EitherArray) -> DistractorLists:
        """Returns the objects among which to look for a distractor, for each of these indices into `self.phrases`."""
        if self.rivals is None:
            return DistractorLists(self.visible, 0, len(self.visible))
        return DistractorLists(self.rivals.objects, self.rivals.starts[phrases], self.rivals.counts[phrases])

    def is_target(self, phrase: EitherArray, concepts: EitherArray) -> EitherArray:
        """Tests objects' concepts against a phrase. A whole composite phrase must equal them, in order."""
        if not self.composite:
            return holds(phrase, concepts)
        length = phrase.shape[-1]
        whole = (concepts[..., :length] == phrase).all(-1) & (concepts[..., length:] == NO_CONCEPT).all(-1)
        return whole | (phrase[..., -1] == NO_CONCEPT) & holds(phrase, concepts) if self.mixed else whole

    def is_distractor(self, phrase: EitherArray, concepts: EitherArray) -> EitherArray:
        """Marks the objects that fail a phrase. Its concepts in another order fail only under `mirror_distractors`."""
        return ~(self.is_target(phrase, concepts) if self.mirror_distractors else holds(phrase, concepts))

    def distracts(self, phrase: EitherArray, objects: EitherArray) -> EitherArray:
        """Does what `is_distractor` does, for object ids. An object whose label is missing is not a distractor."""
        fails = self.is_distractor(phrase, self.objects[objects])
        if self.unknown is None:
            return fails
        return fails & ~self.unknown.cells[objects, self.unknown.attribute_of[phrase[..., 0]]]


def holds(phrase: EitherArray, concepts: EitherArray) -> EitherArray:
    """Tells whether `concepts` has every concept of `phrase`, as often as the phrase has it."""

    def occurrences(row: EitherArray) -> EitherArray:
        return sum((phrase == row[..., place, None]).astype("int8") for place in range(row.shape[-1]))

    return ((occurrences(concepts) >= occurrences(phrase)) | (phrase == NO_CONCEPT)).all(-1)


def sampler_of(objects: ArrayLike, composite: bool = False) -> RoundSampler:
    """Builds a sampler from a table of objects.

    Args:
        objects: `[objects, attributes]` concept ids from 0 up. An id means the same concept in every column.
        composite: whether the phrases are the distinct rows of `objects`. Otherwise they are the single concepts.

    Returns:
        The sampler, on the default device.

    >>> sampler_of([[0, 2], [0, 3], [1, 2]]).counts.tolist()
    [2, 1, 2, 1]
    """
    table = np.asarray(objects)
    if table.ndim != 2 or table.dtype.kind not in "iu" or not table.size or table.min() < 0:
        raise ValueError(f"objects must be [objects, attributes] ids from 0 up, not {table.dtype} {table.shape}.")
    table, rows = table.astype(np.int32), np.arange(len(table), dtype=np.int32)
    if composite:
        asked, object_ids = table, rows
    else:
        pairs = np.unique(np.column_stack([table.ravel(), rows.repeat(table.shape[1])]), axis=0)
        asked, object_ids = pairs[:, :1], pairs[:, 1]
    phrases, phrase_ids, counts = np.unique(asked, axis=0, return_inverse=True, return_counts=True)
    bags = len(np.unique(np.sort(phrases), axis=0))
    if bags == 1 or counts.max() == len(table):
        raise ValueError(f"Every object fits the phrase {phrases[counts.argmax()]}, which leaves it no distractor.")
    members, counts = object_ids[np.argsort(phrase_ids.ravel(), kind="stable")], counts.astype(np.int32)
    sampler = RoundSampler(table, rows, phrases, members, counts.cumsum() - counts, counts, composite, False)
    fitting = np.unique(np.sort(asked), axis=0, return_counts=True)[1].max()  # A phrase's other orders fit it too.
    return jax.device_put(replace(sampler, tries=tries_for(1 - fitting / len(table))))
