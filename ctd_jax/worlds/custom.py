"""A user's own objects. Each value of each attribute is a concept, and each combination that occurs is a phrase."""

import collections
import logging
from collections.abc import Iterable, Iterator

import numpy as np

from ctd_jax.errors import UserError
from ctd_jax.settings import Settings
from ctd_jax.spelling import MISSING, look_alikes
from ctd_jax.worlds.base import SPLITS, Stimuli, World, deal_homes
from ctd_jax.worlds.kinds import count_concepts, find_rows, first_of_each
from ctd_jax.worlds.readers.dataset import Pictures, read_dataset
from ctd_jax.worlds.readers.pictures import USUAL_WHITES
from ctd_jax.worlds.stimuli import OneHots, Rows

HELD_OUT_SHARE = 0.1  # Of the phrases, for validation and again for test.
DEAL = (0, 0, 1, 0, 0, 0, 0, 2, 0, 0)  # Of every ten pictures of training phrases, one validates and one tests.
RARE = 5  # A concept with fewer training objects cannot be told apart from what else they show.
FEW_PHRASES = 10
LISTED = 8
log = logging.getLogger(__name__)


def load(settings: Settings) -> World:
    dataset, seed = read_dataset(settings.data), settings.data.seed
    values, objects = _encoded(dataset.attributes)
    concepts = [f"{name}={value}" for name, own in values.items() for value in own]
    phrases = hold_out(objects[first_of_each(objects)], seed)

    stimuli: Stimuli = OneHots(objects, len(concepts))
    homes, in_decompose, kind = None, np.full(len(objects), True), "objects given by their attributes"
    if dataset.inputs:
        stimuli = Rows(inputs := dataset.inputs(), "pictures" if inputs.ndim == 4 else "arrays")
        homes, in_decompose = _deal(objects, phrases, seed)
        kind = "pictures" if inputs.ndim == 4 else f"vectors of {inputs.shape[1]:,} features"
    for warning in (*_odd_values(values, len(objects)), *_scarcities(concepts, objects, phrases, homes)):
        log.warning("warning: %s", warning)
    notes = [f"{name}: {_listing(own)}" for name, own in values.items()]
    if homes is not None:
        notes.append("Objects: " + ", ".join(f"{(homes == n).sum():,} {split}" for n, split in enumerate(SPLITS)))
    ranges = dataset.inputs.ranges if isinstance(dataset.inputs, Pictures) else {}
    for depth, (black, white) in ranges.items():
        if black or white not in USUAL_WHITES[depth]:
            notes.append(f"Pictures ({depth}): {black:g} is black and {white:g} is white")
    return World(
        f"{len(objects):,} {kind}",
        tuple(concepts),
        objects,
        phrases,
        stimuli,
        in_decompose,
        homes=homes,
        notes=tuple(notes),
        ranges=ranges,
    )


def hold_out(phrases: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """Holds out random phrases, but never the last that would teach a concept."""
    shuffled = np.random.default_rng(seed).permutation(phrases)
    remaining, quota = count_concepts(phrases), 2 * max(2, round(HELD_OUT_SHARE * len(phrases)))
    held: list[int] = []
    for row, phrase in enumerate(shuffled):
        if len(held) == quota:
            break
        if (remaining[phrase] > 1).all():
            remaining[phrase] -= 1
            held.append(row)
    held = held[: len(held) // 2 * 2]
    return {"train": np.delete(shuffled, held, axis=0), "validation": shuffled[held[::2]], "test": shuffled[held[1::2]]}


def _deal(objects: np.ndarray, phrases: dict[str, np.ndarray], seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns each picture's split, and whether DECOMPOSE shows it.

    A held-out phrase has all its pictures in one split. DECOMPOSE takes only their usual share, and at least one, or
    else a concept's targets there would nearly all have the other concepts of that phrase in common too.
    """
    homes = deal_homes(objects, phrases, DEAL, seed)
    shown = homes == deal_homes(objects, {split: rows[:0] for split, rows in phrases.items()}, DEAL, seed)
    shown[first_of_each(objects)] = True
    return homes, shown


def _encoded(attributes: dict[str, list[str]]) -> tuple[dict[str, dict[str, int]], np.ndarray]:
    """Returns each attribute's values in order with their counts, and the objects as concept ids.

    It empties `attributes` as it goes, to keep memory low.
    """
    counts = {name: dict(sorted(collections.Counter(column).items())) for name, column in attributes.items()}
    values = {name: own for name, own in counts.items() if len(own) > 1}
    if not values:
        raise UserError(f"Every object has the same {_listing(attributes)}, so there is nothing to say; add data.")
    if constant := counts.keys() - values.keys():
        log.warning("warning: left out, since every object has the same value: %s.", _listing(sorted(constant)))
    objects, first = np.empty((len(attributes[next(iter(values))]), len(values)), np.int32), 0
    for place, (name, own) in enumerate(values.items()):
        numbers = {value: first + rank for rank, value in enumerate(own)}
        objects[:, place] = np.fromiter(map(numbers.__getitem__, attributes.pop(name)), np.int32)
        first += len(own)
    return values, objects


def _odd_values(values: dict[str, dict[str, int]], rows: int) -> Iterator[str]:
    for name, counts in values.items():
        if len(counts) > max(rows / 2, LISTED):
            yield (
                f"{name} looks like an id, with {len(counts):,} values in {rows:,} rows. "
                "Pick the other columns with data.attributes."
            )
        pairs = collections.defaultdict(list)
        for how, one, other in look_alikes(counts):
            pairs[how].append(f"{one} and {other}")
        for how, alike in pairs.items():
            yield f"these values of {name} differ only {how}, and are different concepts: {_listing(alike)}."
        if missing := sorted(counts.keys() & MISSING):
            yield f"{name} has {_listing(missing)}, which is read as a concept. If it means unknown, remove those rows."


def _scarcities(
    concepts: list[str], objects: np.ndarray, phrases: dict[str, np.ndarray], homes: np.ndarray | None
) -> Iterator[str]:
    counts = count_concepts(objects if homes is None else objects[homes == 0], len(concepts))
    if rare := [f"{concept} ({count})" for concept, count in zip(concepts, counts, strict=True) if count < RARE]:
        yield f"too rare to learn, with fewer than {RARE} training objects: {_listing(rare)}."
    if 0 < (count := len(phrases["test"])) < FEW_PHRASES:
        yield f"only {count} phrases are held out for test, and CBM flatters a language that is scored on so few."
    if homes is not None:
        owners = find_rows(objects[homes == SPLITS.index("test")], phrases["test"])
        if lone := int((np.bincount(owners[owners >= 0]) == 1).sum()):
            yield f"{lone} of {len(phrases['test'])} test phrases have a single object, which both agents then see."


def _listing(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:LISTED]) + (f" and {len(listed) - LISTED:,} more" if len(listed) > LISTED else "")
