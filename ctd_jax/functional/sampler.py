"""A sampler: the phrases that rounds may ask for, and the objects that they may show."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np
from numpy.typing import ArrayLike

from ctd_jax.data.concepts import NO_CONCEPT

EitherArray: TypeAlias = Any  # The same code runs on NumPy's on the host, and on JAX's within a step.

_STATIC = {"static": True}


class Rivals(NamedTuple):
    """The distractors of `phrases[p]` are among `objects[starts[p]:][:counts[p]]`."""

    objects: EitherArray
    starts: EitherArray
    counts: EitherArray


class BalancedOrder(NamedTuple):
    """An order in which to show objects. Stop `s` shows any one of `objects[starts[s]:][:counts[s]]`."""

    objects: EitherArray
    starts: EitherArray
    counts: EitherArray


class Unknown(NamedTuple):
    """`cells` is `[objects, attributes]`, true where nobody has said. `attribute_of` gives each concept's column."""

    cells: EitherArray
    attribute_of: EitherArray


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RoundSampler:
    """A pytree from which rounds are drawn. The targets of `phrases[p]` are `members[starts[p]:][:counts[p]]`.

    Distractors come from `visible`, or from `rivals` if some phrase has few.
    A `mixed` sampler has phrases of every length, padded with -1.
    With a `balanced_order`, a pool is a stretch of it in place of independent draws.
    With `bounds`, which cut the numbers from 0 to 1 into a stretch for each phrase, some are drawn more often.
    Only a sampler of single concepts has anything `unknown`.
    The methods take NumPy or JAX arrays of concept ids, and broadcast over all but the last axis.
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
    rivals: Rivals | None = None
    unknown: Unknown | None = None
    bounds: np.ndarray | None = None
    swaps_are_hard: bool = field(default=False, metadata=_STATIC)

    @property
    def kind(self) -> str:
        """What its phrases are, in words."""
        return "composite" if self.composite else "single-concept"

    def rivals_of(self, phrases: EitherArray) -> Rivals:
        """Returns where to look for a distractor, for each of these indices of phrases."""
        if self.rivals is None:
            return Rivals(self.visible, 0, len(self.visible))
        return Rivals(self.rivals.objects, self.rivals.starts[phrases], self.rivals.counts[phrases])

    def is_target(self, phrase: EitherArray, concepts: EitherArray) -> EitherArray:
        """A composite phrase's target has just its concepts, in its order. A single concept's may have others."""
        if not self.composite:
            return holds(phrase, concepts)
        length = phrase.shape[-1]
        whole = (concepts[..., :length] == phrase).all(-1) & (concepts[..., length:] == NO_CONCEPT).all(-1)
        return whole | (phrase[..., -1] == NO_CONCEPT) & holds(phrase, concepts) if self.mixed else whole

    def is_distractor(self, phrase: EitherArray, concepts: EitherArray) -> EitherArray:
        """A mirror, as 73 is of 37, holds the phrase's concepts, so it is a distractor only on request."""
        return ~(self.is_target(phrase, concepts) if self.mirror_distractors else holds(phrase, concepts))

    def distracts(self, phrase: EitherArray, objects: EitherArray) -> EitherArray:
        """Is `is_distractor` for object ids. An object must be known to lack the concept."""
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
    """Returns, on the device, the sampler of `[objects, attributes]` concept ids. One id is one concept in any column.

    Its phrases are the single concepts or, if `composite`, the distinct objects.

    >>> sampler_of([[0, 2], [0, 3], [1, 2]]).counts.tolist()
    [2, 1, 2, 1]
    """
    table = np.asarray(objects)
    if table.ndim != 2 or table.dtype.kind not in "iu" or not table.size or table.min() < 0:
        raise ValueError(f"objects must be [objects, attributes] ids from 0 up, not {table.dtype} {table.shape}.")
    table, rows = table.astype(np.int32), np.arange(len(table), dtype=np.int32)
    if composite:
        asked, owners = table, rows
    else:
        pairs = np.unique(np.column_stack([table.ravel(), rows.repeat(table.shape[1])]), axis=0)
        asked, owners = pairs[:, :1], pairs[:, 1]
    phrases, which, counts = np.unique(asked, axis=0, return_inverse=True, return_counts=True)
    bags = len(np.unique(np.sort(phrases), axis=0))
    if bags == 1 or counts.max() == len(table):
        raise ValueError(f"Every object fits the phrase {phrases[counts.argmax()]}, which leaves it no distractor.")
    members, counts = owners[np.argsort(which.ravel(), kind="stable")], counts.astype(np.int32)
    return jax.device_put(
        RoundSampler(table, rows, phrases, members, counts.cumsum() - counts, counts, composite, False)
    )
