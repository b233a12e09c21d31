"""Deals objects and phrases to training, validation and test. Imports no JAX."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ctd_jax.concepts import NO_CONCEPT
from ctd_jax.errors import UserError
from ctd_jax.worlds.kinds import count_concepts, find_rows, first_of_each, number_rows

SPLITS = ("train", "validation", "test")
SPLIT_NAMES = {
    name: home
    for home, names in enumerate(("0 train training", "1 validation val valid dev", "2 test testing"))
    for name in names.split()
}
HELD_OUT_SHARE = 0.1  # Of the phrases, for validation and again for test.
LEAST_PHRASES = 2  # Per split: one to ask for, and one to distract.
DEAL = (0, 0, 1, 0, 0, 0, 0, 2, 0, 0)  # Of every ten pictures of training phrases, one validates and one tests.
SHORT_DEAL = (0, 1, 2, 0, 0, 0, 0)  # For so few groups that the usual deal would not reach the test split.

Phrases = dict[str, np.ndarray]


class Dealt(NamedTuple):
    """Each split's phrases, each object's split if it has one, and whether DECOMPOSE shows it there."""

    phrases: Phrases
    homes: np.ndarray | None
    shown: np.ndarray


def padded(phrases: np.ndarray, width: int) -> np.ndarray:
    missing = width - phrases.shape[1]
    return np.pad(phrases, ((0, 0), (0, missing)), constant_values=NO_CONCEPT) if missing else phrases


def deal_homes(objects: np.ndarray, phrases: Phrases, deal: tuple[int, ...], seed: int) -> np.ndarray:
    """Gives each picture one split: its phrase's if that is held out, or else the next in `deal`, kind by kind."""
    shuffled = np.random.default_rng(seed).permutation(len(objects))
    kinds, lengths = number_rows(objects)[0], (objects != NO_CONCEPT).sum(axis=1)
    homes = np.empty(len(objects), np.int32)
    homes[shuffled[np.lexsort((kinds[shuffled], lengths[shuffled]))]] = np.resize(deal, len(objects))
    for home in (1, 2):
        homes[find_rows(objects, padded(phrases[SPLITS[home]], objects.shape[1])) >= 0] = home
    return homes


def hold_out(phrases: np.ndarray, seed: int, objects: np.ndarray | None = None, count: int = 0) -> Phrases:
    """Holds out random phrases, but never the last that would teach a concept. Those of many `objects` come last.

    Validation and test share `count` of them, or by default have a tenth each.
    """
    shuffled = np.random.default_rng(seed).permutation(phrases)
    shuffled = shuffled if objects is None else _common_last(shuffled, objects)
    held = _spared(shuffled, range(len(shuffled)), count_concepts(phrases), count or 2 * _quota(phrases))
    held = held[: len(held) // 2 * 2]
    return {"train": np.delete(shuffled, held, axis=0), "validation": shuffled[held[::2]], "test": shuffled[held[1::2]]}


def deal_by_phrase(objects: np.ndarray, whole: np.ndarray, are_instances: bool, seed: int, spare_common: bool) -> Dealt:
    """`whole` marks the objects that are phrases. Only pictures and feature vectors get a split of their own.

    A held-out phrase has all its pictures in one split. DECOMPOSE takes only their usual share, and at least one, or
    else a concept's targets there would nearly all have the other concepts of that phrase in common too.
    """
    rows = objects if whole.all() else objects[whole]
    phrases = hold_out(rows[first_of_each(rows)], seed, rows if spare_common else None)
    if not whole.all() and len(phrases["test"]) < LEAST_PHRASES:
        phrases = _none_held_out(np.concatenate(list(phrases.values())))
    if not are_instances:
        return Dealt(phrases, None, np.full(len(objects), True))
    homes = deal_homes(objects, phrases, DEAL, seed)
    shown = homes == deal_homes(objects, _none_held_out(objects), DEAL, seed)
    shown[first_of_each(objects)] = True
    return Dealt(phrases, homes, shown)


def deal_by_object(
    objects: np.ndarray, whole: np.ndarray, groups: np.ndarray | None, given: np.ndarray | None, seed: int
) -> Dealt:
    """Objects keep the splits that are `given`, or their group's. A split that is not given is taken from training.

    Phrases that training lacks anyway are held out first. Training and validation then lose the objects of any others.
    """
    homes = _completed_homes(objects, groups, given, seed)
    phrases = _hold_out_of_splits(objects, whole, homes, given is not None, seed)
    shown = np.full(len(objects), True)
    for home in (1, 2):
        shown &= ~whole | (homes >= home) | (find_rows(objects, phrases[SPLITS[home]]) < 0)
    return Dealt(phrases, homes, shown)


def deal_without_labels(count: int, groups: np.ndarray | None, given: np.ndarray | None, seed: int) -> Dealt:
    """There are no phrases, so the objects are dealt as if all were of one kind."""
    alike = np.zeros((count, 1), np.int32)
    homes = _completed_homes(alike, groups, given, seed) if count > len(DEAL) else np.zeros(count, np.int32)
    if (sizes := np.bincount(homes, minlength=len(SPLITS))).min() < LEAST_PHRASES:
        raise UserError(
            f"The {SPLITS[sizes.argmin()]} split gets {sizes.min()} of the {count:,} objects, and telling objects "
            f"apart needs {LEAST_PHRASES}; add data."
        )
    return Dealt(_none_held_out(alike[:0, :0]), homes, np.full(count, True))


def _completed_homes(objects: np.ndarray, groups: np.ndarray | None, given: np.ndarray | None, seed: int) -> np.ndarray:
    homes = np.zeros(len(objects), np.int32) if given is None else given.copy()
    if lacking := [home for home in (1, 2) if home not in homes]:
        free = homes == 0
        units = np.arange(free.sum()) if groups is None else np.unique(groups[free], return_inverse=True)[1]
        dealt = _deal_groups(objects[free], units, lacking, seed)
        homes[free] = np.where(np.isin(dealt, lacking), dealt, 0)
    return homes


def _deal_groups(objects: np.ndarray, groups: np.ndarray, lacking: list[int], seed: int) -> np.ndarray:
    """Deals groups with the same concepts in turn, so that each split gets its share of each kind."""
    if (count := groups.max() + 1) <= len(lacking):
        wanted = " and ".join(SPLITS[home] for home in lacking)
        raise UserError(f"Training has {count} groups of objects, too few to spare one for {wanted}; check data.group.")
    highest = np.full((count, objects.shape[1]), NO_CONCEPT, objects.dtype)
    np.maximum.at(highest, groups, objects)
    deal = DEAL if count > len(SHORT_DEAL) else (0, *lacking, *SHORT_DEAL[3:], 0)
    return deal_homes(highest, _none_held_out(highest), deal, seed)[groups]


def _hold_out_of_splits(objects: np.ndarray, whole: np.ndarray, homes: np.ndarray, given: bool, seed: int) -> Phrases:
    rows = objects[whole]
    phrases = _common_last(np.random.default_rng(seed).permutation(rows[first_of_each(rows)]), rows)
    occurs = np.zeros((len(SPLITS), len(phrases)), bool)
    occurs[homes[whole], find_rows(rows, phrases)] = True
    concepts = objects.max() + 1
    taught = np.append(count_concepts(objects[homes == 0], concepts) > 0, True)[phrases].all(axis=1)
    owners = np.where(occurs[0], 0, -1)
    shared = ~occurs[0] & taught & occurs[1] & occurs[2]
    owners[~occurs[0] & taught & occurs[1]] = 1
    owners[~occurs[0] & taught & occurs[2] & ~(shared & (shared.cumsum() % 2 == 0))] = 2
    remaining = count_concepts(phrases[occurs[0]], concepts)
    for home in (2, 1):
        had = (owners == home).sum()
        wanted = 0 if given and had >= LEAST_PHRASES else _quota(phrases) - had
        owners[_spared(phrases, np.flatnonzero((owners == 0) & occurs[home]).tolist(), remaining, wanted)] = home
    if min((owners == home).sum() for home in range(len(SPLITS))) < LEAST_PHRASES:
        return _none_held_out(phrases[occurs[0]])
    return {split: phrases[owners == home] for home, split in enumerate(SPLITS)}


def _spared(phrases: np.ndarray, candidates: Iterable[int], remaining: np.ndarray, wanted: int) -> list[int]:
    """Takes candidates in turn, unless one is the last with some concept. `remaining` counts those, and is updated."""
    taken: list[int] = []
    for row in candidates:
        if len(taken) >= wanted:
            break
        if (remaining[concepts := phrases[row][phrases[row] != NO_CONCEPT]] > 1).all():
            remaining[concepts] -= 1
            taken.append(row)
    return taken


def _common_last(phrases: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """Holding out a phrase of over twice the mean number of objects would cost training too many."""
    sizes = np.bincount(find_rows(objects, phrases), minlength=len(phrases))
    return phrases[np.argsort(sizes * len(phrases) > 2 * len(objects), kind="stable")]


def _quota(phrases: np.ndarray) -> int:
    return max(LEAST_PHRASES, round(HELD_OUT_SHARE * len(phrases)))


def _none_held_out(phrases: np.ndarray) -> Phrases:
    return {"train": phrases, "validation": phrases[:0], "test": phrases[:0]}
