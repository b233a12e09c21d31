"""Splits a user's objects and their combinations into training, validation and test. Imports no JAX.

The result depends on the objects' labels and inputs and on the seed, and not on the order of the rows or the columns.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctd_jax.data.concepts import NO_CONCEPT, VALUE, Attribute, ConceptIds
from ctd_jax.data.copies import joined
from ctd_jax.data.holdout import UNUSED, choose_phrases, may_match
from ctd_jax.data.kinds import number_rows
from ctd_jax.data.splits import LEAST_PHRASES, LEFT_OUT, SPLITS, TEST, TRAIN, VALIDATION, Phrases, SplitIds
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
    objects: ConceptIds
    unknown: np.ndarray

    @property
    def whole(self) -> np.ndarray:
        """Marks the objects that can be phrases: those that have no missing label, and at least one concept."""
        return ~self.unknown.any(axis=1) & (self.objects != NO_CONCEPT).any(axis=1)


class Partition(NamedTuple):
    """Which objects and phrases belong to which split.

    Attributes:
        phrases: each split's combinations of concepts.
        homes: `[objects]`, the index of each one's split, or `LEFT_OUT`. It is None if the attributes are the input.
        shown: `[objects]`, true for those that DECOMPOSE may show in their split.
        repeats: `[objects]`, true for the further copies of a validation or test object, which no scored round shows.
    """

    phrases: Phrases
    homes: SplitIds | None
    shown: np.ndarray
    repeats: np.ndarray


def partition(
    labels: Labels, contents: np.ndarray | None, groups: np.ndarray | None, given: SplitIds | None, seed: int
) -> Partition:
    """Splits the objects and their phrases.

    Copies and groups stay in one split, training has every concept, and no training object may be a held-out phrase.

    Args:
        labels: the objects' concepts.
        contents: `[objects]`, equal for objects with the same input. It is None if the attributes are the input.
        groups: `[objects]` group ids, if the user named groups.
        given: `[objects]` splits, if the user gave them. A split that they lack is taken from training.
        seed: `data.seed`.

    Returns:
        The phrases and objects of each split.
    """
    splitter = _Splitter(labels, contents, groups, seed)
    return splitter.phrases_first() if groups is None and given is None else splitter.objects_first(given)


class _Splitter:
    """Renumbers the data in an order that depends only on their content and the seed, and then splits them.

    Attributes:
        concepts: `[objects, width]`, each object's concepts in sorted order, numbered by their names.
        combinations: `[objects]`, equal for objects with the same labels.
        examples: `[combinations]`, one object of each.
        contents: `[objects]`, equal for objects with the same input.
        units: `[objects]`, equal for objects that must stay in one split, because they are copies or in one group.
    """

    def __init__(self, labels: Labels, contents: np.ndarray | None, groups: np.ndarray | None, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.labels, self.whole, self.has_groups = labels, labels.whole, groups is not None
        self.ranks = np.append(np.argsort(np.argsort(labels.concepts)), NO_CONCEPT).astype(np.int32)
        self.concepts = self.ranks[labels.objects]
        self.concepts.sort(axis=1)
        missing = labels.unknown[:, np.argsort([attribute.name for attribute in labels.attributes]).astype(int)]
        concept_sets = _ranked(number_rows(self.concepts)[0])
        self.combinations = _shuffled(
            number_rows(np.column_stack([concept_sets, np.packbits(missing, axis=1)]))[0], rng
        )
        self.examples = np.unique(self.combinations, return_index=True)[1]
        self.contents = None if contents is None else _shuffled(contents, rng)
        self.units = self.contents
        if groups is not None:
            self.units = _shuffled(groups if contents is None else joined(groups, contents), rng)

    def phrases_first(self) -> Partition:
        """Holds out phrases with all their objects, and then splits the objects of the other phrases."""
        sizes = np.bincount(self.combinations, self.whole).astype(np.int64)
        everywhere = np.full(len(self.combinations), True)
        phrase_splits, earliest = self._hold_out_phrases(
            np.column_stack([sizes] * len(SPLITS)), everywhere, keep_given=False
        )
        if self.units is None:
            return Partition(self._phrases(phrase_splits), None, earliest == TRAIN, ~everywhere)
        unit_splits = np.zeros(self.units.max() + 1, np.int32)
        np.maximum.at(unit_splits, self.units, phrase_splits[self.combinations])
        split_ids = unit_splits[self.units]

        trainable = np.flatnonzero(earliest == TRAIN)
        trainable = trainable[np.lexsort((self.units[trainable], self.combinations[trainable], split_ids[trainable]))]
        needed = self._first_of_each_concept(trainable)
        if (phrase_splits > TRAIN).any():  # A training phrase needs a training object, or it is in effect held out.
            whole_rows = trainable[self.whole[trainable]]
            needed = np.append(needed, whole_rows[np.unique(self.combinations[whole_rows], return_index=True)[1]])
        split_ids[np.isin(self.units, self.units[needed])] = TRAIN
        split_ids = self._fill_splits(split_ids, self.units, (VALIDATION, TEST), needed)

        repeats = self._repeated_copies(split_ids)
        is_kept = (phrase_splits[self.combinations] <= TRAIN) | self._tenth_of_each_combination(repeats)
        shown = (split_ids >= earliest) & is_kept
        return Partition(self._phrases(phrase_splits), split_ids, shown, repeats)

    def objects_first(self, given: SplitIds | None) -> Partition:
        """Splits the objects, and then holds out phrases. Earlier splits do not show the objects that have those."""
        split_ids = np.zeros(len(self.combinations), np.int32) if given is None else self._without_copies(given)
        if lacking := [split_id for split_id in (VALIDATION, TEST) if split_id not in split_ids]:
            units = self.units
            if units is None:  # Each object is a unit.
                units = _ranked(np.argsort(np.lexsort((split_ids, self.combinations))))
            training = np.flatnonzero(split_ids == TRAIN)
            needed = self._first_of_each_concept(training[np.argsort(units[training], kind="stable")])
            split_ids = self._fill_splits(split_ids, units, lacking, needed)
        counts = [
            np.bincount(self.combinations, self.whole & (split_ids == split_id)) for split_id in range(len(SPLITS))
        ]
        phrase_splits, earliest = self._hold_out_phrases(
            np.column_stack(counts).astype(np.int64), split_ids == TRAIN, given is not None
        )
        return Partition(
            self._phrases(phrase_splits), split_ids, split_ids >= earliest, self._repeated_copies(split_ids)
        )

    def _hold_out_phrases(
        self, counts: np.ndarray, training: np.ndarray, keep_given: bool
    ) -> tuple[SplitIds, SplitIds]:
        """Returns each combination's split, and for each object the first split that may show it.

        Nothing is held out if validation or test would lack phrases, or if so many cells are empty that most labelled
        objects of `training` might be a held-out phrase.
        """
        whole_rows = np.flatnonzero(self.whole[self.examples])
        phrase_splits = np.full(len(self.examples), UNUSED)
        if self.concepts.shape[1] > 1:
            phrase_splits[whole_rows] = choose_phrases(
                self.concepts[self.examples[whole_rows]], counts[whole_rows], keep_given
            )
        least = 1 if self.whole.all() and training.all() else LEAST_PHRASES
        if min((phrase_splits == split_id).sum() for split_id in range(len(SPLITS))) >= least:
            earliest = self._earliest_splits(phrase_splits)
            labelled = training & ~self.labels.unknown.all(axis=1)
            if 2 * (labelled & ~self.whole & (earliest > TRAIN)).sum() <= labelled.sum():
                return phrase_splits, earliest
        return np.where(counts[:, TRAIN] > 0, TRAIN, UNUSED), np.zeros(len(self.combinations), np.int32)

    def _earliest_splits(self, phrase_splits: SplitIds) -> SplitIds:
        """Returns the first split that may show each object. One with empty cells counts as each phrase it might be."""
        unknown = self.labels.unknown[self.examples]
        partial = np.flatnonzero(unknown.any(axis=1) & ~unknown.all(axis=1))
        objects = self.labels.objects[self.examples[partial]]
        absent = {
            tag: ~unknown[partial, place] & (objects != tag).all(axis=1)
            for place, attribute in enumerate(self.labels.attributes)
            if attribute.kind != VALUE
            for tag in attribute.concepts
        }
        earliest = np.maximum(phrase_splits, 0)
        for split_id in (VALIDATION, TEST) if len(partial) else ():
            held_out = self.labels.objects[self.examples[phrase_splits == split_id]]
            earliest[partial[may_match(objects, absent, held_out)]] = split_id
        return earliest[self.combinations]

    def _fill_splits(
        self, split_ids: SplitIds, units: np.ndarray, splits: Sequence[int], needed: np.ndarray
    ) -> SplitIds:
        """Moves a tenth of training to each of `splits`. The units of the `needed` objects stay in training."""
        rows = np.flatnonzero(split_ids == TRAIN)
        row_units = self._units_by_combination(units, rows)
        allowed = np.ones((row_units.max() + 1, len(SPLITS)), bool)
        allowed[row_units[np.isin(rows, needed)], VALIDATION:] = False
        split_ids = split_ids.copy()
        split_ids[rows] = stratify(self.concepts[rows], row_units, allowed, splits)[row_units]
        for split_id in splits:
            for _ in range(LEAST_PHRASES):
                spare = allowed[row_units, split_id] & (split_ids[rows] == TRAIN)
                spare &= self._wanted_by(split_ids == split_id)[rows]
                if spare.any():
                    split_ids[rows[row_units == row_units[spare].max()]] = split_id
            if split_id not in split_ids:
                raise self._shortage_error(len(allowed), split_id)
        return split_ids

    def _units_by_combination(self, units: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Numbers the units of `rows` from 0. Unless there are groups, those of one combination are neighbours."""
        first_combinations = np.full(units.max() + 1, len(self.examples))
        np.minimum.at(first_combinations, units[rows], 0 if self.has_groups else self.combinations[rows])
        return _ranked(first_combinations[units[rows]] * len(first_combinations) + units[rows])

    def _wanted_by(self, members: np.ndarray) -> np.ndarray:
        """Marks the objects that would help a split of these `members` to have both a target and a distractor."""
        present = self.combinations[members]
        if len(self.examples) == 1:  # Without labels, any two objects will do.
            return np.full(len(members), len(present) < LEAST_PHRASES)
        return ~np.isin(self.combinations, present) & (len(np.unique(present)) < LEAST_PHRASES)

    def _shortage_error(self, count: int, split_id: int) -> UserError:
        shortage = f"too few to spare one for {SPLITS[split_id]} and still train on every concept"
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

    def _without_copies(self, given: SplitIds) -> SplitIds:
        """Leaves out each object whose input has a copy in a later split."""
        if self.contents is None:
            return given
        last = np.zeros(self.contents.max() + 1, np.int32)
        np.maximum.at(last, self.contents, given)
        split_ids = np.where(given == last[self.contents], given, LEFT_OUT).astype(np.int32)
        if TRAIN not in split_ids:
            raise UserError("Every training input has a copy in validation or test; mend the column of data.split.")
        return split_ids

    def _repeated_copies(self, split_ids: SplitIds) -> np.ndarray:
        """Marks the further copies in validation and test, so that a sender never sees the receiver's target."""
        if self.contents is None:
            return np.full(len(split_ids), False)
        repeats = split_ids > TRAIN
        identities = number_rows(np.column_stack([self.contents, self.combinations, split_ids]))[0]
        repeats[np.unique(identities, return_index=True)[1]] = False
        return repeats

    def _tenth_of_each_combination(self, repeats: np.ndarray) -> np.ndarray:
        """Marks one object in ten of each combination, and at least one.

        DECOMPOSE is scored on only that many objects of a held-out phrase. With all of them, nearly all of a concept's
        targets would also share that phrase's other concepts.
        """
        order = np.lexsort((np.asarray(self.contents), self.combinations))
        order = order[~repeats[order]]
        ranks = np.arange(len(order)) - np.searchsorted(self.combinations[order], self.combinations[order])
        chosen = np.full(len(repeats), False)
        chosen[order[ranks % len(CYCLE) == 0]] = True
        return chosen

    def _phrases(self, phrase_splits: SplitIds) -> Phrases:
        examples = self.labels.objects[self.examples]
        return {split: examples[phrase_splits == split_id] for split_id, split in enumerate(SPLITS)}


def _ranked(numbers: np.ndarray) -> np.ndarray:
    return np.unique(numbers, return_inverse=True)[1]


def _shuffled(numbers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Renumbers from 0, in a random order. Equal numbers stay equal."""
    ranks = _ranked(numbers)
    return rng.permutation(ranks.max() + 1)[ranks]
