"""Warnings about values that are read as they stand, but that the user may want to check. Imports no JAX."""

from collections.abc import Iterable, Iterator, Mapping

from ctd_jax.data.readers.cells import are_flags
from ctd_jax.data.readers.dataset import Dataset
from ctd_jax.data.spelling import similar_spellings

LISTED = 8
MANY_FLAGS = 3


def value_warnings(values: Mapping[str, Mapping[str, int]], dataset: Dataset) -> Iterator[str]:
    """Warns of near-identical values and of many yes-or-no columns. `values` has each attribute's value counts."""
    unsettled = {name: counts for name, counts in values.items() if name not in dataset.settled}
    for name, counts in unsettled.items():
        if pairs := [f"{first} and {second}" for _, first, second in similar_spellings(counts)]:
            yield f"these values of {name} differ by only one character, and are different concepts: {listing(pairs)}."
    flags = [name for name, counts in unsettled.items() if name not in dataset.tags and are_flags(counts)]
    if len(flags) >= MANY_FLAGS:
        yield f"{listing(flags)} say yes or no, and each no is a concept. With data.tags, only a yes is."


def listing(names: Iterable[str]) -> str:
    """Joins the first few names with commas, and counts the rest."""
    listed = list(names)
    return ", ".join(listed[:LISTED]) + (f" and {len(listed) - LISTED:,} more" if len(listed) > LISTED else "")
