"""Reads a column as numbers, and cuts numbers into named ranges or scales them as input."""

import itertools
import math
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ctd_jax.data.readers.cells import ColumnReader, texts_of
from ctd_jax.errors import UserError
from ctd_jax.settings import Json

USUAL_RANGES, MAX_RANGES = 3, 100
NAMES = {
    2: ("low", "high"),
    3: ("low", "medium", "high"),
    4: ("lowest", "low", "high", "highest"),
    5: ("lowest", "low", "medium", "high", "highest"),
}
# A number further from its column's median, in median deviations, does not affect the mean or scale.
MAX_DEVIATIONS = 30
LINEAR_WITHIN = 10.0  # Further from the mean, in scales, a standardised number grows only as its logarithm.
OUTLIER_GAP = 100  # A number this many times further out than all the rest of its column is an outlier.
_NINES = re.compile(r"-?99+(\.9+|\.0*)?")
_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Ranges(NamedTuple):
    """Named ranges of numbers, and the cuts between them. A number that equals a cut is in the range above it."""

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


def read_numbers(reader: ColumnReader, name: str, key: str) -> np.ndarray:
    """Reads a column as numbers. It may use decimal commas throughout.

    Args:
        reader: the reader of the table.
        name: the column.
        key: the config key that names the column, for errors.

    Returns:
        `[objects]` numbers, with NaN for an empty cell or a mark such as NA.
    """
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
            if _is_a_sentinel(texts[row], column[row], column):
                raise reader.ambiguity_error(name, texts[row], texts, ())
    return column


def _is_a_sentinel(text: str, number: float, column: np.ndarray) -> bool:
    """Tells whether a column's least or greatest number looks like one that is written for unknown, as -9999 does."""
    rest = column[~np.isnan(column) & (column != number)]
    if len(np.unique(rest)) < 2 or not (_NINES.fullmatch(text) or abs(number) >= 1e20):
        return False
    return bool(number < 0 <= rest.min() or np.abs(rest - number).min() > 5 * np.ptp(rest))


def choose_ranges(name: str, rule: str, numbers: np.ndarray) -> Ranges:
    """Cuts a column of numbers into ranges.

    Args:
        name: the column, for errors.
        rule: its entry in `data.bins`. This is empty, a number of equally full ranges, their names, cuts, or names with
            the cuts between them.
        numbers: `[objects]`, which may hold NaN.

    Returns:
        The ranges' names and cuts.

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


def fit_scaling(training: np.ndarray) -> dict[str, Json]:
    """Finds each column's mean and scale. Far outliers are left out, so that they cannot flatten the rest.

    Args:
        training: `[objects, features]`, which may hold NaN.

    Returns:
        The `means`, `scales` and `linear_within` that `standardised` takes. A run stores them.
    """
    means, scales = [], []
    for column in training.astype(np.float64).T:
        known = column[~np.isnan(column)]
        if known.size:
            middle, deviations = _deviations(known)
            known = known[np.abs(known - middle) <= MAX_DEVIATIONS * np.median(deviations)]
        means.append(float(known.mean()) if known.size else 0.0)
        scales.append(float(known.std()) if known.size and np.ptp(known) else 1.0)
    return {"means": means, "scales": scales, "linear_within": LINEAR_WITHIN}


def standardised(rows: np.ndarray, features: Mapping[str, Json]) -> np.ndarray:
    """Standardises features with the result of `fit_scaling`. NaN becomes the mean, and outliers are compressed."""
    scaled = np.where(np.isnan(rows), 0, (rows - features["means"]) / features["scales"])
    if linear := features.get("linear_within"):
        excess = np.maximum(np.abs(scaled) - linear, 0)
        scaled = scaled.clip(-linear, linear) + np.sign(scaled) * np.minimum(np.log1p(excess), linear)
    return scaled.astype(np.float32)


def clip_outliers(features: np.ndarray) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """Clips each number that lies far beyond the rest of its column, and that dwarfs the other columns too.

    Args:
        features: `[objects, size]`.

    Returns:
        The features, as a copy if any changed, and the row and column of each cell that did.
    """
    sizes = np.unique(np.abs(features[:: max(1, features.size // 100_000)]))
    largest = np.maximum(features.max(axis=0), -features.min(axis=0))
    clipped, cells = features, list[tuple[int, int]]()
    for place in np.flatnonzero(largest / OUTLIER_GAP > np.median(sizes)).tolist():
        column = features[:, place].astype(np.float64)
        middle, deviations = _deviations(column)
        outer = deviations[len(deviations) // 2 :]
        if (gaps := np.flatnonzero(outer[1:] > OUTLIER_GAP * outer[:-1])).size:
            outliers = np.abs(column - middle) > outer[gaps[0]]
            clipped = clipped if cells else features.copy()
            clipped[:, place] = column.clip(column[~outliers].min(), column[~outliers].max())
            cells += [(row, place) for row in np.flatnonzero(outliers).tolist()]
    return clipped, sorted(cells)


def _deviations(column: np.ndarray) -> tuple[float, np.ndarray]:
    """Returns the median of the distinct numbers, and their distances from it in order. So -9999 counts only once."""
    distinct = np.unique(column)
    middle = float(np.median(distinct))
    return middle, np.sort(np.abs(distinct - middle))
