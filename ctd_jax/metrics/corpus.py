"""Messages and phrases as arrays of small whole numbers, which is all that the metrics read."""

import itertools
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ctd_jax.errors import UserError

ABSENT = -1


class Sequences(NamedTuple):
    """`codes` is `[rounds, longest]`, padded with `ABSENT`; code `i` stands for `symbols[i]`."""

    codes: np.ndarray
    symbols: list[Hashable]

    @property
    def lengths(self) -> np.ndarray:
        return (self.codes != ABSENT).sum(axis=1)

    def bags(self) -> sparse.csr_array:
        """Returns `[rounds, symbols]` counts."""
        rounds, places = np.nonzero(self.codes != ABSENT)
        ones = np.ones(len(rounds), np.int64)
        return sparse.csr_array((ones, (rounds, self.codes[rounds, places])), (len(self.codes), len(self.symbols)))


def encode(rows: Iterable[Any], name: str, by_place: bool = False) -> Sequences:
    """Numbers the values of `rows`. With `by_place`, a symbol is a (place, value) pair."""
    listed = [_as_list(row, name) for row in (rows.tolist() if hasattr(rows, "tolist") else rows)]
    values = itertools.chain.from_iterable(map(enumerate, listed) if by_place else listed)
    numbers: dict[Hashable, int] = {}
    try:
        flat = [numbers.setdefault(value, len(numbers)) for value in values]
    except TypeError as error:
        raise UserError(f"{name} must hold hashable values ({error}); take the argmax of one-hot vectors.") from error
    if any(symbol != symbol for symbol in numbers):
        raise UserError(f"{name} holds NaN; leave missing values out, since rows may differ in length.")
    lengths = np.array([len(row) for row in listed], np.int64)
    codes = np.full((len(listed), lengths.max(initial=1)), ABSENT, np.int64)
    codes[np.arange(codes.shape[1]) < lengths[:, None]] = flat
    return Sequences(codes, list(numbers))


def row_ids(codes: np.ndarray) -> np.ndarray:
    """Numbers the distinct rows from 0."""
    ids = np.zeros(len(codes), np.int64)
    for column in codes.T:
        ids = np.unique(ids * (column.max() + 2) + column + 1, return_inverse=True)[1]
    return ids


def _as_list(row: Any, name: str) -> list[Hashable]:
    row = row.tolist() if hasattr(row, "tolist") else row
    if isinstance(row, str | bytes) or not isinstance(row, Iterable):
        raise UserError(f"Each of the {name} must be a sequence of values, such as ['red', 'circle'], not {row!r}.")
    return list(row)
