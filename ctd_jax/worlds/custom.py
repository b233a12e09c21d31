"""A user's own objects. Each value of each attribute is a concept, and each combination that occurs is a phrase."""

import collections
import logging
from collections.abc import Iterable, Iterator

import numpy as np

from ctd_jax.errors import UserError
from ctd_jax.settings import Settings
from ctd_jax.worlds.base import SPLITS, Stimuli, World, deal_homes
from ctd_jax.worlds.dataset import read_dataset
from ctd_jax.worlds.stimuli import OneHots, Rows

MAX_ATTRIBUTES = 64
MAX_CONCEPTS = 1000
HELD_OUT_SHARE = 0.1  # Of the phrases, for validation and again for test.
DEAL = (0, 0, 1, 0, 0, 0, 0, 2, 0, 0)  # Of every ten pictures of training phrases, one validates and one tests.
RARE = 5  # A concept with fewer training objects cannot be told apart from what else they show.
FEW_PHRASES = 10
LISTED = 8
log = logging.getLogger(__name__)


def load(settings: Settings) -> World:
    dataset, seed = read_dataset(settings.data), settings.data.seed
    columns = _usable(dataset.attributes)
    concepts: list[str] = []
    ids = []
    for name, values in columns.items():
        numbers = {value: len(concepts) + place for place, value in enumerate(sorted(set(values)))}
        concepts += [f"{name}={value}" for value in numbers]
        ids.append([numbers[value] for value in values])
    objects = np.ascontiguousarray(np.array(ids, np.int32).T)
    phrases = hold_out(np.unique(objects, axis=0), seed)

    stimuli: Stimuli = OneHots(objects, len(concepts))
    homes, in_decompose, kind = None, np.full(len(objects), True), "objects given by their attributes"
    if dataset.inputs:
        stimuli = Rows(inputs := dataset.inputs(), "pictures" if inputs.ndim == 4 else "arrays")
        homes, in_decompose = _deal(objects, phrases, seed)
        kind = "pictures" if inputs.ndim == 4 else f"vectors of {inputs.shape[1]:,} features"
    for warning in _warnings(columns, concepts, objects, phrases, homes):
        log.warning("warning: %s", warning)
    notes = [f"{name}: {_listing(sorted(set(values)))}" for name, values in columns.items()]
    if homes is not None:
        notes.append("Objects: " + ", ".join(f"{(homes == n).sum():,} {split}" for n, split in enumerate(SPLITS)))
    source = f"{len(objects):,} {kind}"
    return World(source, tuple(concepts), objects, phrases, stimuli, in_decompose, homes=homes, notes=tuple(notes))


def hold_out(phrases: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """Holds out random phrases, but never the last that would teach a concept."""
    shuffled = np.random.default_rng(seed).permutation(phrases)
    remaining, quota = np.bincount(phrases.ravel()), 2 * max(2, round(HELD_OUT_SHARE * len(phrases)))
    held: list[int] = []
    for row, phrase in enumerate(shuffled):
        if len(held) < quota and (remaining[phrase] > 1).all():
            remaining[phrase] -= 1
            held.append(row)
    held = held[: len(held) // 2 * 2]
    return {"train": np.delete(shuffled, held, axis=0), "validation": shuffled[held[::2]], "test": shuffled[held[1::2]]}


def _deal(objects: np.ndarray, phrases: dict[str, np.ndarray], seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns each picture's split, and whether DECOMPOSE shows it.

    A held-out phrase has all its pictures in one split. DECOMPOSE takes only their usual share, and at least one, or
    else a concept's targets there would nearly all have the other concepts of that phrase in common too.
    """
    kinds = list(map(tuple, objects.tolist()))
    homes = deal_homes(kinds, phrases, DEAL, seed)
    shown = homes == deal_homes(kinds, {split: rows[:0] for split, rows in phrases.items()}, DEAL, seed)
    shown[np.unique(objects, axis=0, return_index=True)[1]] = True
    return homes, shown


def _usable(attributes: dict[str, list[str]]) -> dict[str, list[str]]:
    sizes = {name: len(set(values)) for name, values in attributes.items()}
    columns = {name: values for name, values in attributes.items() if sizes[name] > 1}
    if not columns:
        raise UserError(f"Every object has the same {_listing(attributes)}, so there is nothing to say; add data.")
    if len(columns) > MAX_ATTRIBUTES:
        raise UserError(f"There are {len(columns)} attributes; pick at most {MAX_ATTRIBUTES} with data.attributes.")
    if (total := sum(sizes[name] for name in columns)) > MAX_CONCEPTS:
        largest = max(sizes, key=sizes.__getitem__)
        raise UserError(
            f"The attributes make {total:,} concepts, and the limit is {MAX_CONCEPTS:,}. {largest} alone has "
            f"{sizes[largest]:,} values; if it is an id or a measurement, pick the others with data.attributes."
        )
    if constant := attributes.keys() - columns.keys():
        log.warning("warning: left out, since every object has the same value: %s.", _listing(sorted(constant)))
    return columns


def _warnings(
    columns: dict[str, list[str]],
    concepts: list[str],
    objects: np.ndarray,
    phrases: dict[str, np.ndarray],
    homes: np.ndarray | None,
) -> Iterator[str]:
    for name, values in columns.items():
        distinct = set(values)
        if len(distinct) > max(len(values) / 2, LISTED):
            yield (
                f"{name} looks like an id, with {len(distinct):,} values in {len(values):,} rows. "
                "Pick the other columns with data.attributes."
            )
        spellings = collections.Counter(value.casefold() for value in distinct)
        if alike := sorted(value for value in distinct if spellings[value.casefold()] > 1):
            yield f"these values of {name} differ only in case, and are different concepts: {_listing(alike)}."
    counts = np.bincount((objects if homes is None else objects[homes == 0]).ravel(), minlength=len(concepts))
    if rare := [f"{concept} ({count})" for concept, count in zip(concepts, counts, strict=True) if count < RARE]:
        yield f"too rare to learn, with fewer than {RARE} training objects: {_listing(rare)}."
    if 0 < (count := len(phrases["test"])) < FEW_PHRASES:
        yield f"only {count} phrases are held out for test, and CBM flatters a language that is scored on so few."
    if homes is not None:
        pictures = collections.Counter(map(tuple, objects[homes == SPLITS.index("test")].tolist()))
        if lone := sum(pictures[tuple(phrase)] == 1 for phrase in phrases["test"].tolist()):
            yield f"{lone} of {len(phrases['test'])} test phrases have a single object, which both agents then see."


def _listing(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:LISTED]) + (f" and {len(listed) - LISTED:,} more" if len(listed) > LISTED else "")
