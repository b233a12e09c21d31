"""A deck: the phrases that one stage and split may ask for, and the objects it may show."""

import dataclasses
import functools
from typing import Any

import numpy as np
from flax import struct

from ctd_jax.errors import UserError
from ctd_jax.games.balance import balanced_tour
from ctd_jax.games.parts import partial_phrases
from ctd_jax.settings import DataSettings
from ctd_jax.worlds.base import NO_CONCEPT, SPLITS, World

# The splits whose phrases a deck may not show. Test decks show everything.
_WITHHELD = {"train": ("validation", "test"), "validation": ("test",), "test": ()}


@struct.dataclass
class Deck:
    """The targets of `phrases[p]` are `members[starts[p]:][:counts[p]]`. Distractors come from `visible`.

    A `mixed` deck has phrases of every length, padded with `NO_CONCEPT`.
    With a `tour`, a pool is a stretch of it in place of independent draws.
    The methods take NumPy or JAX arrays of concept ids, and broadcast over all but the last axis.
    """

    objects: Any
    visible: Any
    phrases: Any
    members: Any
    starts: Any
    counts: Any
    composite: bool = struct.field(pytree_node=False)
    mirror_distractors: bool = struct.field(pytree_node=False)
    mixed: bool = struct.field(pytree_node=False, default=False)
    objects_are_images: bool = struct.field(pytree_node=False, default=False)
    tour: Any = None

    def is_target(self, phrase: Any, concepts: Any) -> Any:
        if not self.composite:
            return holds(phrase, concepts)
        length = phrase.shape[-1]
        whole = (concepts[..., :length] == phrase).all(-1) & (concepts[..., length:] == NO_CONCEPT).all(-1)
        return whole | (phrase[..., -1] == NO_CONCEPT) & holds(phrase, concepts) if self.mixed else whole

    def is_distractor(self, phrase: Any, concepts: Any) -> Any:
        """A mirror, as 73 is of 37, holds the phrase's concepts, so it is a distractor only on request."""
        return ~(self.is_target(phrase, concepts) if self.mirror_distractors else holds(phrase, concepts))


def holds(phrase: Any, concepts: Any) -> Any:
    """Tells whether `concepts` has every concept of `phrase`, as often as the phrase has it."""

    def occurrences(row: Any) -> Any:
        return sum((phrase == row[..., place, None]).astype("int8") for place in range(row.shape[-1]))

    return ((occurrences(concepts) >= occurrences(phrase)) | (phrase == NO_CONCEPT)).all(-1)


def make_deck(world: World, composite: bool, split: str, data: DataSettings, all_phrases: bool = False) -> Deck:
    """With `all_phrases`, the split's objects are also asked for the phrases of the splits before it."""
    asked = SPLITS[: SPLITS.index(split) + 1] if all_phrases else (split,)
    visible = np.flatnonzero(_visibility(world, composite, split, data.strict_holdout)).astype(np.int32)
    concepts = world.objects[visible]
    if composite:
        phrases = np.concatenate([world.phrases[name] for name in asked])
        owners = _find_rows(concepts, _padded(phrases, concepts.shape[1]))
        members = visible
    else:
        phrases = np.arange(len(world.concepts), dtype=np.int32)[:, None]
        ordered = np.sort(concepts, axis=1)
        owners = np.where(np.diff(ordered, axis=1, prepend=NO_CONCEPT) == 0, -1, ordered).ravel()
        members = visible.repeat(concepts.shape[1])
    members, owners = members[owners >= 0], owners[owners >= 0]
    counts = np.bincount(owners, minlength=len(phrases)).astype(np.int32)
    deck = Deck(
        objects=world.objects,
        visible=visible,
        phrases=phrases[counts > 0],
        members=members[np.argsort(owners, kind="stable")],
        starts=(counts.cumsum(dtype=np.int32) - counts)[counts > 0],
        counts=counts[counts > 0],
        composite=composite,
        mirror_distractors=data.mirror_distractors,
        objects_are_images=world.homes is not None,
    )
    if composite and data.mixed_lengths and len(deck.phrases):
        shorter = (partial_phrases(world.phrases, length, data.seed) for length in range(1, world.phrase_length))
        deck = _mixed(deck, [np.concatenate([parts[name] for name in asked]) for parts in shorter])
    _check_playable(deck, world, split)
    return deck


def balanced(deck: Deck) -> Deck:
    """Adds a tour that shows each object as often as drawing a phrase and then one of its targets would."""
    chances = np.repeat(1 / deck.counts, deck.counts) / len(deck.phrases)
    return dataclasses.replace(deck, tour=deck.members[balanced_tour(deck.objects[deck.members], chances)])


def _mixed(deck: Deck, shorter: list[np.ndarray]) -> Deck:
    """Adds each group of partial phrases, and repeats phrases so that every length is asked for equally often."""
    concepts = deck.objects[deck.visible]
    holders = functools.cache(lambda concept: np.flatnonzero((concepts == concept).any(axis=1)))
    groups: list[tuple[np.ndarray, ...]] = [(deck.phrases, deck.starts, deck.counts)]
    members = [deck.members]
    for phrases in shorter:
        start = sum(map(len, members))
        for phrase in phrases:
            rows = holders(phrase[0])
            for concept in phrase[1:][phrase[1:] != NO_CONCEPT]:
                rows = rows[np.isin(rows, holders(concept), kind="table")]
            members.append(deck.visible[rows[holds(phrase, concepts[rows])]])
        counts = np.array([len(own) for own in members[len(members) - len(phrases) :]], np.int32)
        if counts.any():
            groups.append(
                tuple(part[counts > 0] for part in (phrases, start + counts.cumsum(dtype=np.int32) - counts, counts))
            )
    size = max(len(group[0]) for group in groups)
    phrases, starts, counts = (
        np.concatenate([part[np.arange(size) % len(part)] for part in parts]) for parts in zip(*groups, strict=True)
    )
    return dataclasses.replace(
        deck, phrases=phrases, members=np.concatenate(members), starts=starts, counts=counts, mixed=True
    )


def _visibility(world: World, composite: bool, split: str, strict_holdout: bool) -> np.ndarray:
    visible = np.full(len(world.objects), True) & (world.in_compose if composite else world.in_decompose)
    if world.homes is not None:
        visible &= world.homes == SPLITS.index(split)
    if composite or strict_holdout:
        for withheld in _WITHHELD[split]:
            visible &= ~_holds_any(world.phrases[withheld], world.objects)
    return visible


def _holds_any(phrases: np.ndarray, objects: np.ndarray) -> np.ndarray:
    if phrases.shape[1] == objects.shape[1]:
        return _find_rows(np.sort(objects, axis=1), np.sort(phrases, axis=1)) >= 0
    return np.any([holds(phrase, objects) for phrase in phrases], axis=0)


def _padded(phrases: np.ndarray, width: int) -> np.ndarray:
    return np.pad(phrases, ((0, 0), (0, width - phrases.shape[1])), constant_values=NO_CONCEPT)


def _find_rows(rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Returns the index of each row in `table`, or -1."""

    def as_bytes(array: np.ndarray) -> list[bytes]:
        return np.ascontiguousarray(array, np.int32).view(f"V{4 * array.shape[1]}").ravel().tolist()

    index = {row: place for place, row in enumerate(as_bytes(table))}
    return np.array([index.get(row, -1) for row in as_bytes(rows)], np.int64)


def _check_playable(deck: Deck, world: World, split: str) -> None:
    """Makes sure that every phrase has a distractor, so that drawing one by rejection ends."""
    kind = "composite" if deck.composite else "single-concept"
    if len(deck.phrases) == 0:
        raise UserError(f"The {len(deck.visible)} objects of the {split} split give no {kind} round; add more data.")
    concepts = deck.objects[deck.visible]
    in_every_object = [concept for concept in concepts[0] if (concepts == concept).any(axis=1).all()]
    for phrase in deck.phrases[np.isin(deck.phrases, [*in_every_object, NO_CONCEPT]).all(axis=1)]:
        if not deck.is_distractor(phrase, concepts).any():
            raise UserError(
                f"All {len(concepts)} objects of the {split} split are {' '.join(world.names(phrase))}, "
                f"which leaves its {kind} rounds no distractor; add more data."
            )
