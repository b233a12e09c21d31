"""What the places of a phrase stand for: whether a value at two of them is one concept, and one-hot vectors."""

import re
from collections.abc import Hashable

import numpy as np

from ctd_jax.metrics.corpus import ABSENT, Sequences, encode

_WITH_ATTRIBUTE = re.compile(r"[^\W\d][^=:]*[=:].+")  # As in colour=red.
_CODE = re.compile(r"[-+.\d]+|.|\w\d+|yes|no|true|false", re.IGNORECASE)  # These mean nothing without their attribute.


def values_at_several_places(phrases: Sequences) -> list[Hashable]:
    """Returns the values that stand at more than one place."""
    places = np.zeros(len(phrases.symbols), int)
    for column in phrases.codes.T:
        places += np.bincount(column[column != ABSENT], minlength=len(places)) > 0
    return [phrases.symbols[code] for code in np.flatnonzero(places > 1)]


def ambiguous_values(phrases: Sequences) -> list[Hashable]:
    """Returns the values that could be one concept at all of their places, or a different one at each.

    A value that names its attribute, as `colour=red` does, is never ambiguous. Nor is a name in lists of tags, which
    differ in length and never hold a value twice.

    >>> ambiguous_values(encode([["yes", "no"], ["yes", "yes"]], "phrases"))
    ['yes']
    >>> ambiguous_values(encode([["red", "star"], ["star"]], "phrases"))
    []
    """
    values = [value for value in values_at_several_places(phrases) if not _WITH_ATTRIBUTE.fullmatch(str(value))]
    if values and np.ptp(phrases.lengths) and phrases.bags().max() == 1:
        return [value for value in values if _CODE.fullmatch(str(value))]
    return values


def hot_columns(rows: np.ndarray) -> np.ndarray | None:
    """Returns where the ones of each row are, if the rows hold only zeros and equally many ones."""
    if not np.isin(rows, (0, 1)).all():
        return None
    ones = np.count_nonzero(rows, axis=1)
    if np.ptp(ones) or not ones[0]:
        return None
    return np.nonzero(rows)[1].reshape(len(rows), -1)


def decode_one_hot(rows: Sequences) -> Sequences | None:
    """Reads rows of joined one-hot vectors as the columns of their ones. Returns None for any other rows.

    >>> decode_one_hot(encode([[1, 0, 0, 1], [0, 1, 1, 0]], "phrases")).symbols
    ['column 0', 'column 3', 'column 1', 'column 2']
    """
    if len(rows.symbols) != 2 or rows.codes.shape[1] < 3 or (rows.codes == ABSENT).any():
        return None
    digits = {"0": 0, "0.": 0, "0.0": 0, "False": 0, "1": 1, "1.": 1, "1.0": 1, "True": 1}
    columns = hot_columns(np.array([digits.get(str(value), -1) for value in rows.symbols], np.int8)[rows.codes])
    if columns is None:
        return None
    first, last = columns.min(axis=0), columns.max(axis=0)
    if (first == last).any() or (last[:-1] >= first[1:]).any():  # Each attribute varies within a stretch of columns.
        return None
    return encode(column_names(columns), "phrases")


def column_names(columns: np.ndarray) -> list[list[str]]:
    return [[f"column {column}" for column in row] for row in columns.tolist()]
