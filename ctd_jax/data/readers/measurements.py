"""Reads a column as numbers, and cuts numbers into named ranges or scales them as input."""

import itertools
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ctd_jax.data.readers.cells import Reader, texts_of
from ctd_jax.errors import UserError

USUAL_RANGES, MAX_RANGES = 3, 100
NAMES = {
    2: ("low", "high"),
    3: ("low", "medium", "high"),
    4: ("lowest", "low", "high", "highest"),
    5: ("lowest", "low", "medium", "high", "highest"),
}
FAR = 30  # A number this many median deviations from its column's median has no say in the mean and the scale.
LINEAR = 10.0  # Beyond so many scales from the mean, a standardised number grows as its logarithm.
GAP = 100  # A number this many times further out than all the rest of its column is no measurement.
_NINES = re.compile(r"-?99+(\.9+|\.0*)?")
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


def read_numbers(reader: Reader, name: str, key: str) -> np.ndarray:
    """An empty cell, or a mark such as NA, is NaN. A column may have decimal commas throughout."""
    table, texts = reader.table, texts_of(reader.table, name)
    distinct = set(texts) - {""}
    distinct -= reader.marks(name, distinct, texts)
    commas = set(filter(_COMMA.fullmatch, distinct))
    if commas and (any("." in text for text in distinct) or all(map(_THOUSANDS.fullmatch, commas))):
        row = next(row for row, text in enumerate(texts) if text in commas)
        raise table.error(row, f"{name} is {texts[row]}, whose comma may mark decimals or thousands; save it without.")
    numbers = {text: as_number(text.replace(",", ".") if text in commas else text) for text in distinct}
    if None in numbers.values():
        row = next(row for row, text in enumerate(texts) if numbers.get(text, 0) is None)
        cure = "If it means unknown, list it in data.missing."
        raise table.error(row, f"{name} is {texts[row][:40]!r}, but {key} needs a finite number. {cure}")
    if not numbers:
        raise UserError(f"{key} names {name}, which is empty in every row of {table.path}; leave it out.")
    column = np.array([numbers.get(text, math.nan) for text in texts])
    if key == "data.bins" and reader.is_auto:
        for row in {int(np.nanargmin(column)), int(np.nanargmax(column))}:
            if _is_a_stand_in(texts[row], column[row], column):
                raise reader.doubt(name, texts[row], texts, ())
    return column


def _is_a_stand_in(text: str, number: float, column: np.ndarray) -> bool:
    """Tells whether a column's least or greatest number looks like one that is written for unknown, as -9999 does."""
    rest = column[~np.isnan(column) & (column != number)]
    if len(np.unique(rest)) < 2 or not (_NINES.fullmatch(text) or abs(number) >= 1e20):
        return False
    return bool(number < 0 <= rest.min() or np.abs(rest - number).min() > 5 * np.ptp(rest))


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


def fit_scaling(training: np.ndarray) -> dict[str, Any]:
    """Returns what `standardised` needs, from the training rows, which may hold NaN.

    The `means` and `scales` are those of each column without its far numbers, so that these cannot flatten the rest.
    """
    means, scales = [], []
    for column in training.astype(np.float64).T:
        known = column[~np.isnan(column)]
        if known.size:
            middle, deviations = _deviations(known)
            known = known[np.abs(known - middle) <= FAR * np.median(deviations)]
        means.append(float(known.mean()) if known.size else 0.0)
        scales.append(float(known.std()) if known.size and np.ptp(known) else 1.0)
    return {"means": means, "scales": scales, "linear_within": LINEAR}


def standardised(rows: np.ndarray, features: Mapping[str, Any]) -> np.ndarray:
    """`features` is what `fit_scaling` gave. What is NaN becomes the mean, and far numbers are drawn in."""
    scaled = np.where(np.isnan(rows), 0, (rows - features["means"]) / features["scales"])
    if linear := features.get("linear_within"):
        excess = np.maximum(np.abs(scaled) - linear, 0)
        scaled = scaled.clip(-linear, linear) + np.sign(scaled) * np.minimum(np.log1p(excess), linear)
    return scaled.astype(np.float32)


def clip_wild_cells(features: np.ndarray) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """Clips each number that a wide gap parts from the rest of its column, and that dwarfs the other columns too.

    Returns the features, as a copy if any changed, and the row and column of each cell that did.
    """
    sizes = np.unique(np.abs(features[:: max(1, features.size // 100_000)]))
    largest = np.maximum(features.max(axis=0), -features.min(axis=0))
    clipped, cells = features, list[tuple[int, int]]()
    for place in np.flatnonzero(largest / GAP > np.median(sizes)).tolist():
        column = features[:, place].astype(np.float64)
        middle, deviations = _deviations(column)
        outer = deviations[len(deviations) // 2 :]
        if (gaps := np.flatnonzero(outer[1:] > GAP * outer[:-1])).size:
            wild = np.abs(column - middle) > outer[gaps[0]]
            clipped = clipped if cells else features.copy()
            clipped[:, place] = column.clip(column[~wild].min(), column[~wild].max())
            cells += [(row, place) for row in np.flatnonzero(wild).tolist()]
    return clipped, sorted(cells)


def _deviations(column: np.ndarray) -> tuple[float, np.ndarray]:
    """Returns the median of the distinct numbers, and their distances from it in order. So -9999 counts only once."""
    distinct = np.unique(column)
    middle = float(np.median(distinct))
    return middle, np.sort(np.abs(distinct - middle))
