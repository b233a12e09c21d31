"""Warnings about data that are read as they stand, but that their user may want to look at. Imports no JAX."""

from collections.abc import Iterable, Iterator, Mapping

from ctd_jax.data.readers.cells import are_flags
from ctd_jax.data.readers.dataset import Dataset
from ctd_jax.data.spelling import look_alikes

LISTED = 8
MANY_FLAGS = 3


def odd_values(values: Mapping[str, Mapping[str, int]], dataset: Dataset) -> Iterator[str]:
    """`values` counts the uses of each attribute's. What could be misread has been refused by now."""
    unsettled = {name: counts for name, counts in values.items() if name not in dataset.settled}
    for name, counts in unsettled.items():
        if alike := [f"{one} and {other}" for _, one, other in look_alikes(counts)]:
            yield f"these values of {name} differ by only one character, and are different concepts: {listing(alike)}."
    flags = [name for name, counts in unsettled.items() if name not in dataset.tags and are_flags(counts)]
    if len(flags) >= MANY_FLAGS:
        yield f"{listing(flags)} say yes or no, and each no is a concept. With data.tags, only a yes is."


def listing(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:LISTED]) + (f" and {len(listed) - LISTED:,} more" if len(listed) > LISTED else "")
