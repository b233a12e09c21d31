"""Warnings about a user's data, each with the key that cures it. Imports no JAX."""

import collections
from collections.abc import Iterable, Iterator, Mapping

from ctd_jax.spelling import MISSING, look_alikes
from ctd_jax.worlds.readers.dataset import Dataset
from ctd_jax.worlds.readers.measurements import as_number
from ctd_jax.worlds.readers.tags import SEPARATORS, are_flags
from ctd_jax.worlds.splits import SPLIT_NAMES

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


def listing(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:LISTED]) + (f" and {len(listed) - LISTED:,} more" if len(listed) > LISTED else "")
