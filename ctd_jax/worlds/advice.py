"""Warnings about a user's data, each with the key that cures it. Imports no JAX."""

import collections
import logging
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from ctd_jax.spelling import MISSING, look_alikes
from ctd_jax.worlds.kinds import count_concepts, find_rows
from ctd_jax.worlds.readers.dataset import Dataset
from ctd_jax.worlds.readers.measurements import as_number
from ctd_jax.worlds.readers.tags import SEPARATORS, are_flags
from ctd_jax.worlds.splits import SPLIT_NAMES, SPLITS, Dealt

RARE = 5  # A concept with fewer training objects cannot be told apart from what else they show.
FEW_PHRASES = 10
LISTED = 8
MANY_NUMBERS = 20  # A column with more distinct numbers is probably a measurement.
MANY_VALUES = 50  # A column with more values, where the rest have few, may say where an object came from.
MANY_FLAGS = 3
_PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".gif")


def odd_values(values: Mapping[str, Mapping[str, int]], dataset: Dataset, rows: int) -> Iterator[str]:
    plain_columns = {name: counts for name, counts in values.items() if name not in dataset.tags}
    for name, counts in plain_columns.items():
        others = max((len(own) for other, own in plain_columns.items() if other != name), default=len(counts))
        if problem := _misread_column(name, counts, rows, others):
            yield problem
        if missing := sorted(counts.keys() & MISSING):
            yield f"{name} has {listing(missing)}, which is read as a concept. If it means unknown, empty those cells."
    for name, counts in values.items():
        pairs = collections.defaultdict(list)
        for how, one, other in look_alikes(counts):
            pairs[how].append(f"{one} and {other}")
        for how, alike in pairs.items():
            cure = f" In data.pattern, {{{name}}}[s] drops the ending." * (how == "by a plural" and dataset.from_paths)
            yield f"these values of {name} differ only {how}, and are different concepts: {listing(alike)}.{cure}"
    if len(flags := [name for name, counts in plain_columns.items() if are_flags(counts)]) >= MANY_FLAGS:
        yield f"{listing(flags)} say yes or no, and each no is a concept. With data.tags, only a yes is."
    for name, (cells, is_flag) in dataset.tags.items():
        if not is_flag and None in cells and () not in cells:
            yield f"an empty cell of {name} means unknown. Write [] where an object has no tags."


def _misread_column(name: str, counts: Mapping[str, int], rows: int, others: int) -> str:
    size = f"{len(counts):,} values in {rows:,} rows"
    numbers = [as_number(value.replace(",", ".")) for value in counts if value not in MISSING]
    is_id = len(counts) > max(rows / 2, LISTED)
    if all(value.lower().endswith(_PICTURES) for value in counts):
        return f"{name} looks like pictures, but is read as an attribute. Name it in data.image_column."
    if None not in numbers and (is_id or len(numbers) > MANY_NUMBERS):
        return (
            f"{name} looks like an id or a measurement, with {size}. Cut it into ranges with data.bins, make it input "
            "with data.features, or pick the other columns with data.attributes."
        )
    if None in numbers and _are_lists(counts):
        return f"{name} looks like lists of tags, but each list is read as one concept. Name it in data.tags."
    if is_id:
        return f"{name} looks like an id, with {size}. Pick the other columns with data.attributes."
    if None in numbers and {value.lower() for value in counts} <= SPLIT_NAMES.keys():
        return f"{name} looks like your own splits, but is read as an attribute. Name it in data.split."
    if len(counts) > max(MANY_VALUES, 10 * others):
        return (
            f"{name} has {size}, far more than the rest. If it says where an object came from, name it in data.group."
        )
    return ""


def _are_lists(values: Iterable[str]) -> bool:
    """Tells whether some value is made of others, or is in brackets."""
    known = set(values)
    parts = ({part.strip() for part in value.split(mark)} for value in known for mark in SEPARATORS if mark in value)
    return any(value[0] + value[-1] == "[]" for value in known) or any(len(own) > 1 and own <= known for own in parts)


def scarcities(concepts: Sequence[str], objects: np.ndarray, unknown: np.ndarray, dealt: Dealt) -> Iterator[str]:
    phrases, homes, shown = dealt
    counts = count_concepts(objects if homes is None else objects[(homes == 0) & shown], len(concepts))
    if rare := [f"{concept} ({count})" for concept, count in zip(concepts, counts, strict=True) if count < RARE]:
        yield f"too rare to learn, with fewer than {RARE} training objects: {listing(rare)}."
    if 0 < (count := len(phrases["test"])) < FEW_PHRASES:
        yield f"only {count} phrases are held out for test, and CBM flatters a language that is scored on so few."
    if homes is None:
        return
    if 2 * (trained := int((homes == 0).sum())) < len(homes) and count:
        yield f"only {trained:,} of {len(homes):,} objects are in training. Try another data.seed, or data.split."
    tested = objects[homes == SPLITS.index("test")]
    if untested := np.flatnonzero((count_concepts(tested, len(concepts)) == 0) & (counts >= RARE)).tolist():
        yield f"no test object has {listing(concepts[concept] for concept in untested)}, so the scores leave that out."
    owners = find_rows(tested, phrases["test"])
    if lone := int((np.bincount(owners[owners >= 0]) == 1).sum()):
        yield f"{lone} of {len(phrases['test'])} test phrases have a single object, which both agents then see."
    if count and (partial := int((unknown.any(axis=1) & ~unknown.all(axis=1) & (homes == 0)).sum())):
        yield f"{partial:,} training objects have empty cells, and may show a held-out phrase to DECOMPOSE."


def warn_of_duplicates(contents: Iterable[Hashable], homes: np.ndarray, names: Sequence[str]) -> None:
    firsts: dict[Hashable, int] = {}
    twins = [
        (first, row) for row, own in enumerate(contents) if homes[first := firsts.setdefault(own, row)] != homes[row]
    ]
    if twins:
        one, other = (f"{names[row]} ({SPLITS[homes[row]]})" for row in twins[0])
        logging.getLogger(__name__).warning(
            "warning: %s pictures have a duplicate in another split, which flatters the scores; first %s and %s. "
            "Remove them, or keep them together with data.group.",
            *(f"{len(twins):,}", one, other),
        )


def listing(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:LISTED]) + (f" and {len(listed) - LISTED:,} more" if len(listed) > LISTED else "")
