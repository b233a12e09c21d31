"""Splits a user's objects and their combinations into training, validation and test. Imports no JAX.

The result depends on the objects' labels and inputs and on the seed, and not on the order of the rows or the columns.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctd_jax.data.concepts import NO_CONCEPT, VALUE, Attribute
from ctd_jax.data.copies import joined
from ctd_jax.data.holdout import UNUSED, choose_phrases, may_be
from ctd_jax.data.kinds import number_rows
from ctd_jax.data.splits import LEAST_PHRASES, LEFT_OUT, SPLITS, Phrases
from ctd_jax.data.stratification import CYCLE, stratify
from ctd_jax.errors import UserError


class Labels(NamedTuple):
    """A user's labels as numbers.

    Attributes:
        objects: `[objects, width]` concept ids: a column for each attribute with one value, and then the tags.
        unknown: `[objects, attributes]`, true for an empty cell.
    """

    attributes: tuple[Attribute, ...]
    concepts: tuple[str, ...]
    objects: np.ndarray
    unknown: np.ndarray

    @property
    def whole(self) -> np.ndarray:
        """Marks the objects that are phrases: nothing of them is unknown, and they have some concept."""
        return ~self.unknown.any(axis=1) & (self.objects != NO_CONCEPT).any(axis=1)


class Partition(NamedTuple):
    """Which objects and phrases belong to which split.

    Attributes:
        homes: the index of each object's split, or `LEFT_OUT`. It is None where an object is just its phrase.
        shown: marks the objects that DECOMPOSE may show in their split.
        repeats: marks the further copies of a validation or test object, which no scored round shows.
    """

    phrases: Phrases
    homes: np.ndarray | None
    shown: np.ndarray
    repeats: np.ndarray


def partition(
    labels: Labels, contents: np.ndarray | None, groups: np.ndarray | None, given: np.ndarray | None, seed: int
) -> Partition:
    """Copies and groups stay in one split, every concept trains, and no training object may be a held-out phrase.

    Args:
        labels: the objects' concepts.
        contents: one number for all objects with the same input, or None where the attributes are the input.
        groups: a number for each object's group, if the user named groups.
        given: each object's split, if the user has their own. One that they lack is taken from training.
        seed: `data.seed`.
    """
    splitter = _Splitter(labels, contents, groups, seed)
    return splitter.phrases_first() if groups is None and given is None else splitter.objects_first(given)


class _Splitter:
    """Numbers everything in an order that comes from the content and the seed. A kind is a combination of labels."""

    def __init__(self, labels: Labels, contents: np.ndarray | None, groups: np.ndarray | None, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.labels, self.whole, self.has_groups = labels, labels.whole, groups is not None
        self.ranks = np.append(np.argsort(np.argsort(labels.concepts)), NO_CONCEPT).astype(np.int32)
        self.concepts = self.ranks[labels.objects]
        self.concepts.sort(axis=1)
        blanks = labels.unknown[:, np.argsort([attribute.name for attribute in labels.attributes]).astype(int)]
        kinds = number_rows(self.concepts)[0]
        self.kinds = _shuffled(number_rows(np.column_stack([_ranked(kinds), np.packbits(blanks, axis=1)]))[0], rng)
        self.examples = np.unique(self.kinds, return_index=True)[1]  # An object of each kind.
        self.contents = None if contents is None else _shuffled(contents, rng)
        self.units = self.contents
        if groups is not None:
            self.units = _shuffled(groups if contents is None else joined(groups, contents), rng)

    def phrases_first(self) -> Partition:
        """A held-out phrase takes all its objects along. The objects of the other phrases are then split."""
        sizes = np.bincount(self.kinds, self.whole).astype(np.int64)
        everywhere = np.full(len(self.kinds), True)
        owners, earliest = self._held_out(np.column_stack([sizes] * len(SPLITS)), everywhere, keep_given=False)
        if self.units is None:
            return Partition(self._phrases(owners), None, earliest == 0, ~everywhere)
        unit_homes = np.zeros(self.units.max() + 1, np.int32)
        np.maximum.at(unit_homes, self.units, owners[self.kinds])
        homes = unit_homes[self.units]

        trainable = np.flatnonzero(earliest == 0)
        trainable = trainable[np.lexsort((self.units[trainable], self.kinds[trainable], homes[trainable]))]
        needed = self._first_of_each_concept(trainable)
        if (owners > 0).any():  # A training phrase with no training object would be held out in all but name.
            phrased = trainable[self.whole[trainable]]
            needed = np.append(needed, phrased[np.unique(self.kinds[phrased], return_index=True)[1]])
        homes[np.isin(self.units, self.units[needed])] = 0
        homes = self._filled(homes, self.units, (1, 2), needed)

        repeats = self._repeats(homes)
        shown = (homes >= earliest) & ((owners[self.kinds] <= 0) | self._usual_share(repeats))
        return Partition(self._phrases(owners), homes, shown, repeats)

    def objects_first(self, given: np.ndarray | None) -> Partition:
        """Objects keep their splits. Training and validation then do without those that have a held-out phrase."""
        homes = np.zeros(len(self.kinds), np.int32) if given is None else self._without_copies(given)
        if lacking := [home for home in (1, 2) if home not in homes]:
            units = _ranked(np.argsort(np.lexsort((homes, self.kinds)))) if self.units is None else self.units
            training = np.flatnonzero(homes == 0)
            needed = self._first_of_each_concept(training[np.argsort(units[training], kind="stable")])
            homes = self._filled(homes, units, lacking, needed)
        counts = [np.bincount(self.kinds, self.whole & (homes == home)) for home in range(len(SPLITS))]
        owners, earliest = self._held_out(np.column_stack(counts).astype(np.int64), homes == 0, given is not None)
        return Partition(self._phrases(owners), homes, homes >= earliest, self._repeats(homes))

    def _held_out(self, counts: np.ndarray, training: np.ndarray, keep_given: bool) -> tuple[np.ndarray, np.ndarray]:
        """Returns each kind's split, and for each object the first split that may show it.

        Nothing is held out if validation or test would lack phrases, or if so many cells are empty that most labelled
        objects of `training` might be a held-out phrase.
        """
        phrased = np.flatnonzero(self.whole[self.examples])
        owners = np.full(len(self.examples), UNUSED)
        if self.concepts.shape[1] > 1:
            owners[phrased] = choose_phrases(self.concepts[self.examples[phrased]], counts[phrased], keep_given)
        least = 1 if self.whole.all() and training.all() else LEAST_PHRASES
        if min((owners == home).sum() for home in range(len(SPLITS))) >= least:
            earliest = self._earliest(owners)
            labelled = training & ~self.labels.unknown.all(axis=1)
            if 2 * (labelled & ~self.whole & (earliest > 0)).sum() <= labelled.sum():
                return owners, earliest
        return np.where(counts[:, 0] > 0, 0, UNUSED), np.zeros(len(self.kinds), np.int32)

    def _earliest(self, owners: np.ndarray) -> np.ndarray:
        """An object with empty cells counts as each held-out phrase that it might be."""
        unknown = self.labels.unknown[self.examples]
        partial = np.flatnonzero(unknown.any(axis=1) & ~unknown.all(axis=1))
        objects = self.labels.objects[self.examples[partial]]
        absent = {
            tag: ~unknown[partial, place] & (objects != tag).all(axis=1)
            for place, attribute in enumerate(self.labels.attributes)
            if attribute.kind != VALUE
            for tag in attribute.concepts
        }
        earliest = np.maximum(owners, 0)
        for home in (1, 2) if len(partial) else ():
            earliest[partial[may_be(objects, absent, self.labels.objects[self.examples[owners == home]])]] = home
        return earliest[self.kinds]

    def _filled(self, homes: np.ndarray, units: np.ndarray, filled: Sequence[int], needed: np.ndarray) -> np.ndarray:
        """Moves a tenth of training to each of these splits. The units of the `needed` objects stay."""
        rows = np.flatnonzero(homes == 0)
        first_kinds = np.full(units.max() + 1, len(self.examples))
        np.minimum.at(first_kinds, units[rows], 0 if self.has_groups else self.kinds[rows])
        turns = _ranked(first_kinds[units[rows]] * len(first_kinds) + units[rows])  # Objects of one kind come in a row.
        allowed = np.ones((turns.max() + 1, len(SPLITS)), bool)
        allowed[turns[np.isin(rows, needed)], 1:] = False
        homes = homes.copy()
        homes[rows] = stratify(self.concepts[rows], turns, allowed, filled)[turns]
        for home in filled:
            for _ in range(LEAST_PHRASES):  # A round needs a target and a distractor, however few the objects are.
                present = self.kinds[homes == home]
                spare = allowed[turns, home] & (homes[rows] == 0)
                if len(present) and len(self.examples) > 1:
                    spare &= self.kinds[rows] != present[0]
                if spare.any() and len(np.unique(present) if len(self.examples) > 1 else present) < LEAST_PHRASES:
                    homes[rows[turns == turns[spare].max()]] = home
            if home not in homes:
                raise self._too_few(len(allowed), home)
        return homes

    def _too_few(self, count: int, home: int) -> UserError:
        shortage = f"too few to spare one for {SPLITS[home]} and still train on every concept"
        if self.has_groups:
            return UserError(
                f"Training has {count:,} groups of objects, {shortage}. Groups that share a copy of an input count as "
                "one. Check data.group, or give your own data.split."
            )
        return UserError(f"Training has {count:,} distinct objects, {shortage}; add data.")

    def _first_of_each_concept(self, rows: np.ndarray) -> np.ndarray:
        """Returns, for each concept, the first of these objects that has it. The very first is always among them."""
        firsts = np.full(len(self.ranks), len(rows))
        for column in self.concepts.T:
            np.minimum.at(firsts, column[rows], np.arange(len(rows)))
        firsts[NO_CONCEPT] = 0
        return rows[firsts[firsts < len(rows)]]

    def _without_copies(self, given: np.ndarray) -> np.ndarray:
        """An input that the user has in several splits stays only in the last of them."""
        if self.contents is None:
            return given
        last = np.zeros(self.contents.max() + 1, np.int32)
        np.maximum.at(last, self.contents, given)
        homes = np.where(given == last[self.contents], given, LEFT_OUT).astype(np.int32)
        if 0 not in homes:
            raise UserError("Every training input has a copy in validation or test; mend the column of data.split.")
        return homes

    def _repeats(self, homes: np.ndarray) -> np.ndarray:
        """Without them, a sender is never shown a copy of the receiver's target."""
        if self.contents is None:
            return np.full(len(homes), False)
        repeats = homes > 0
        identities = number_rows(np.column_stack([self.contents, self.kinds, homes]))[0]
        repeats[np.unique(identities, return_index=True)[1]] = False
        return repeats

    def _usual_share(self, repeats: np.ndarray) -> np.ndarray:
        """Marks one object in ten of each kind, and at least one.

        DECOMPOSE is scored on only so many of a held-out phrase. With all of them, a concept's targets would nearly
        all have that phrase's other concepts in common too.
        """
        order = np.lexsort((np.asarray(self.contents), self.kinds))
        order = order[~repeats[order]]
        places = np.arange(len(order)) - np.searchsorted(self.kinds[order], self.kinds[order])
        marks = np.full(len(repeats), False)
        marks[order[places % len(CYCLE) == 0]] = True
        return marks

    def _phrases(self, owners: np.ndarray) -> Phrases:
        return {split: self.labels.objects[self.examples[owners == home]] for home, split in enumerate(SPLITS)}


def _ranked(numbers: np.ndarray) -> np.ndarray:
    return np.unique(numbers, return_inverse=True)[1]


def _shuffled(numbers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Renumbers from 0, in a random order. Equal numbers stay equal."""
    ranks = _ranked(numbers)
    return rng.permutation(ranks.max() + 1)[ranks]
