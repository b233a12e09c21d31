"""Reads a column as numbers, and cuts numbers into named ranges."""

import itertools
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ctd_jax.errors import UserError
from ctd_jax.spelling import MISSING
from ctd_jax.table import Table

USUAL_RANGES, MAX_RANGES = 3, 100
NAMES = {
    2: ("low", "high"),
    3: ("low", "medium", "high"),
    4: ("lowest", "low", "high", "highest"),
    5: ("lowest", "low", "medium", "high", "highest"),
}
_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Ranges(NamedTuple):
    """A number that equals a cut is in the range above it."""

    names: tuple[str, ...]
    cuts: tuple[float, ...]

    def of(self, numbers: np.ndarray) -> list[str]:
        places = np.where(np.isnan(numbers), -1, np.searchsorted(self.cuts, numbers, side="right"))
        return list(map((*self.names, "").__getitem__, places.tolist()))

    def __str__(self) -> str:
        """
        >>> print(Ranges(("low", "medium", "high"), (2, 4.5)))
        low < 2 <= medium < 4.5 <= high
        """
        return self.names[0] + "".join(
            f" < {cut:.12g} <= {name}" for cut, name in zip(self.cuts, self.names[1:], strict=True)
        )


def as_number(text: str) -> float | None:
    try:
        number = float(text.replace("−", "-"))
    except ValueError:
        return None
    return number if abs(number) < 1e38 and "_" not in text else None


def read_numbers(table: Table, name: str, texts: list[str], key: str) -> np.ndarray:
    """An empty cell, or a mark such as NA, is NaN. A column may have decimal commas throughout."""
    distinct = set(texts) - MISSING - {""}
    commas = set(filter(_COMMA.fullmatch, distinct))
    if commas and (any("." in text for text in distinct) or all(map(_THOUSANDS.fullmatch, commas))):
        row = next(row for row, text in enumerate(texts) if text in commas)
        raise table.error(row, f"{name} is {texts[row]}, whose comma may mark decimals or thousands; save it without.")
    numbers = {text: as_number(text.replace(",", ".") if text in commas else text) for text in distinct}
    if None in numbers.values():
        row = next(row for row, text in enumerate(texts) if numbers.get(text, 0) is None)
        raise table.error(row, f"{name} is {texts[row][:40]!r}, but {key} needs a finite number or an empty cell.")
    if not numbers:
        raise UserError(f"{key} names {name}, which is empty in every row of {table.path}; leave it out.")
    return np.array([numbers.get(text, math.nan) for text in texts])


def choose_ranges(name: str, rule: str, numbers: np.ndarray) -> Ranges:
    """`rule` is nothing, a number of equally full ranges, their names, cuts, or names with the cuts between them.

    >>> ages = np.arange(90.0)
    >>> for rule in ("", "young/old", "18/65", "child/18/adult"):
    ...     print(choose_ranges("age", rule, ages))
    low < 30 <= medium < 60 <= high
    young < 45 <= old
    under 18 < 18 <= 18 to 65 < 65 <= 65 and over
    child < 18 <= adult
    """
    parts = list(filter(None, (part.strip() for part in rule.split("/"))))
    values, names = list(map(as_number, parts)), [part for part in parts if as_number(part) is None]
    cuts = [value for value in values if value is not None]
    if not cuts or rule.isdecimal():
        count = int(rule) if cuts else len(names) or USUAL_RANGES
        if 2 <= count <= MAX_RANGES and len(set(names)) == len(names):
            return _equally_full(name, numbers[~np.isnan(numbers)], count, names)
    elif cuts == sorted(set(cuts)) and (not names or (names == parts[::2] and len(set(names)) == len(cuts) + 1)):
        return Ranges(tuple(names) or _spans(cuts), tuple(cuts))
    raise UserError(
        f"data.bins has {name}:{rule}. Give from 2 to {MAX_RANGES} ranges as in {name}:4, rising cuts as in "
        f"{name}:18/65, or names around them as in {name}:child/18/adult."
    )


def _equally_full(name: str, numbers: np.ndarray, count: int, names: list[str]) -> Ranges:
    """Each cut is one of the numbers, so what is printed is exact. Many equal numbers leave fewer ranges."""
    ordered = np.sort(numbers)
    if ordered[0] == ordered[-1]:
        raise UserError(f"data.bins names {name}, which is always {ordered[0]:g}; leave it out.")
    second = ordered[np.searchsorted(ordered, ordered[0], side="right")]
    cuts = np.unique(ordered[np.arange(1, count) * len(ordered) // count].clip(second)).tolist()
    if names and len(names) != len(cuts) + 1:
        raise UserError(f"{name} has too many equal values for {count} equally full ranges; give data.bins the cuts.")
    return Ranges(tuple(names) or NAMES.get(len(cuts) + 1) or _spans(cuts), tuple(cuts))


def _spans(cuts: list[float]) -> tuple[str, ...]:
    between = (f"{low:.12g} to {high:.12g}" for low, high in itertools.pairwise(cuts))
    return (f"under {cuts[0]:.12g}", *between, f"{cuts[-1]:.12g} and over")


def fit_scaling(training: np.ndarray) -> dict[str, list[float]]:
    """Returns the `means` and `scales` of the training rows' columns, which may hold NaN."""
    known = np.ma.masked_invalid(training)
    means, scales = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
    return {"means": means.tolist(), "scales": np.where(scales, scales, 1).tolist()}


def standardised(rows: np.ndarray, features: Mapping[str, Any]) -> np.ndarray:
    """`features` has the training split's `means` and `scales`. What is NaN becomes the mean."""
    return np.where(np.isnan(rows), 0, (rows - features["means"]) / features["scales"]).astype(np.float32)
