"""Messages and phrases as arrays of small whole numbers, which is all that the metrics read."""

import collections
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from ctd_jax.data.spelling import folded
from ctd_jax.errors import UserError

ABSENT = -1
MAX_LENGTH = 1000
MAX_PLACES = 2 * 10**8  # Rounds times the longest row.
PART_ROWS, PART_PAIRS = 10_000, 2**18  # Work goes in parts that stay in the cache.

Tensor: TypeAlias = Any  # A NumPy, JAX or PyTorch array, a DataFrame, or nested lists.
Row: TypeAlias = Any  # One round's words or concepts, in any kind of sequence.


class Sequences(NamedTuple):
    """`codes` is `[rounds, longest]`, padded with `ABSENT`; code `i` stands for `symbols[i]`."""

    codes: np.ndarray
    symbols: list[Hashable]

    @property
    def lengths(self) -> np.ndarray:
        return (self.codes != ABSENT).sum(axis=1)

    def bags(self) -> sparse.csr_array:
        """Returns `[rounds, symbols]` counts."""
        return bags_of(self.codes, len(self.symbols))


class CodedRows(Sequence[Row]):
    """Rows that are encoded already. Each reads as a list, which is made only when it is asked for."""

    def __init__(self, sequences: Sequences) -> None:
        self.sequences = sequences

    def __len__(self) -> int:
        return len(self.sequences.codes)

    def __getitem__(self, index: int | slice) -> Row:
        codes = self.sequences.codes[index].tolist()
        return list(map(self._spelled, codes)) if isinstance(index, slice) else self._spelled(codes)

    def __iter__(self) -> Iterator[list[Hashable]]:
        return itertools.chain.from_iterable(
            self[start : start + PART_ROWS] for start in range(0, len(self), PART_ROWS)
        )

    def _spelled(self, codes: list[int]) -> list[Hashable]:
        symbols = self.sequences.symbols
        return [symbols[code] for code in codes if code != ABSENT]


def cooccurrences(messages: Sequences, phrases: Sequences) -> np.ndarray:
    """Returns `[words, concepts]`: how often each pair shares a round."""
    shape = len(messages.symbols) + 1, len(phrases.symbols) + 1  # The first row and column take the padding.
    counts = np.zeros(shape[0] * shape[1], np.int64)
    step = max(1, PART_PAIRS // (messages.codes.shape[1] * phrases.codes.shape[1]))
    for start in range(0, len(messages.codes), step):
        words, concepts = (rows.codes[start : start + step] + np.int64(1) for rows in (messages, phrases))
        np.add.at(counts, (words[:, :, None] * shape[1] + concepts[:, None]).ravel(), 1)
    return counts.reshape(shape)[1:, 1:]


def bags_of(codes: np.ndarray, symbols: int) -> sparse.csr_array:
    """Turns `[rounds, length]` codes into sparse `[rounds, symbols]` counts."""
    present = codes != ABSENT
    ends, used = np.append(0, present.sum(axis=1).cumsum()).astype(np.int32), codes[present].astype(np.int32)
    bags = sparse.csr_array((np.ones(len(used), np.int64), used, ends), (len(codes), symbols))
    bags.sum_duplicates()
    return bags


def encode(rows: Iterable[Row], name: str, by_place: bool = False, end_token: Hashable = None) -> Sequences:
    """Gives each distinct word or concept a code, in order of first occurrence.

    Args:
        rows: one sequence of hashable values per round, or an array. None is padding.
        name: `messages` or `phrases`, for errors. A phrase may have padding only at its end.
        by_place: makes a symbol a (place, value) pair, so that equal values at two places differ.
        end_token: a value that is dropped, with all that follows it.

    Returns:
        The padded codes and the symbols that they stand for.
    """
    if isinstance(rows, CodedRows) and end_token is None and not by_place:
        return rows.sequences
    listed = [_as_list(row, name) for row in (_from_tensor(rows, name) if hasattr(rows, "ndim") else rows)]
    if end_token is not None:
        if not any(end_token in row for row in listed):
            _refuse_misspelt(end_token, listed)
        listed = [row[: row.index(end_token)] if end_token in row else row for row in listed]
    lengths = np.fromiter(map(len, listed), np.int64, len(listed))
    _check_lengths(lengths, name)
    values = itertools.chain.from_iterable(map(enumerate, listed) if by_place else listed)
    numbers: dict[Hashable, int] = collections.defaultdict(itertools.count().__next__)
    try:
        flat = np.fromiter(map(numbers.__getitem__, values), np.int32, lengths.sum())
    except TypeError as error:
        raise UserError(f"{name} must hold hashable values ({error}); take the argmax of one-hot vectors.") from error
    symbols: list[Any] = list(numbers)
    if any((symbol[1] if by_place else symbol) is None for symbol in symbols):
        return encode([_unpadded(row, name) for row in listed], name, by_place)
    if any(value != value for value in ([value for _, value in symbols] if by_place else symbols)):
        raise UserError(f"{name} holds NaN; leave missing values out, since rows may differ in length.")
    return Sequences(_padded(flat, lengths), symbols)


def encode_texts(texts: Sequence[str], name: str) -> Sequences:
    """Does what `encode` does for words between white space, but faster. No text may hold a null character."""
    numbers: dict[Hashable, int] = collections.defaultdict(itertools.count().__next__, {"\0": ABSENT})
    parts = (" \0 ".join([*texts[start : start + PART_ROWS], ""]).split() for start in range(0, len(texts), PART_ROWS))
    flat = np.fromiter(map(numbers.__getitem__, itertools.chain.from_iterable(parts)), np.int32)
    lengths = np.diff(np.flatnonzero(flat == ABSENT), prepend=-1) - 1
    _check_lengths(lengths, name)
    return Sequences(_padded(flat[flat != ABSENT], lengths), list(numbers)[1:])


def row_ids(codes: np.ndarray) -> np.ndarray:
    """Numbers the distinct rows from 0. To sort less, it packs as many columns as fit into one integer."""
    ids, bound = np.zeros(len(codes), np.int64), 1
    for column in codes.T:
        base = int(column.max()) + 2
        if bound * base >= 2**63:
            ids, bound = np.unique(ids, return_inverse=True)[1], len(ids)
        ids *= base
        ids += column + 1
        bound *= base
    if bound <= len(ids):
        return (np.cumsum(np.bincount(ids) > 0) - 1)[ids]
    return np.unique(ids, return_inverse=True)[1]


def distinct_rows(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the index of one copy of each distinct row, and each row's index into those."""
    ids = row_ids(codes)
    rows = np.empty(ids.max() + 1, np.int64)
    rows[ids] = np.arange(len(ids))
    return rows, ids


def _check_lengths(lengths: np.ndarray, name: str) -> None:
    if (longest := lengths.max(initial=1)) > min(MAX_LENGTH, MAX_PLACES // max(len(lengths), 1)):
        raise UserError(
            f"Number {lengths.argmax() + 1:,} of {len(lengths):,} {name} has length {longest:,}. The limits are a "
            f"length of {MAX_LENGTH:,} and a product of {MAX_PLACES:,}; shorten it or score a sample."
        )


def _padded(flat: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    codes = np.full((len(lengths), lengths.max(initial=1)), ABSENT, np.int32)
    codes[np.arange(codes.shape[1]) < lengths[:, None]] = flat
    return codes


def _unpadded(row: list[Hashable], name: str) -> list[Hashable]:
    kept = [value for value in row if value is not None]
    if name == "phrases" and row[: len(kept)] != kept:
        raise UserError(f"The phrase {row!r} has a gap, which would move its other concepts to the wrong attributes.")
    return kept


def _from_tensor(tensor: Tensor, name: str) -> list[Row]:
    """Takes EGG's shapes: `[rounds]`, `[rounds, length]`, and one-hot or relaxed `[rounds, length, vocabulary]`."""
    if hasattr(tensor, "to_numpy"):
        tensor = tensor.to_numpy()  # Iterating a data frame would give its column names.
    if tensor.ndim == 3:
        return tensor.argmax(-1).tolist()
    rows = tensor.tolist()
    if tensor.ndim == 1:
        return [[row] if isinstance(row, int | float) else row for row in rows]
    return rows


def _refuse_misspelt(end_token: Hashable, rows: list[list[Hashable]]) -> None:
    """Refuses an end token such as `"0"` for 0. Any other may be absent, as all messages may have the full length."""
    for word in dict.fromkeys(map(repr, itertools.chain.from_iterable(rows))):
        if folded(word.strip("'")) == folded(str(end_token)):
            raise UserError(f"No message holds the end token {end_token!r}; give end_token={word}, or leave it out.")


def _as_list(row: Row, name: str) -> list[Hashable]:
    if not isinstance(row, list):
        row = row.tolist() if hasattr(row, "tolist") else row
        if isinstance(row, str | bytes) or not isinstance(row, Iterable):
            raise UserError(f"Each of the {name} must be a sequence of values, such as ['red', 'circle'], not {row!r}.")
        row = list(row)
    if row and hasattr(row[0], "tolist"):  # Equal scalar tensors do not hash alike.
        return [value.tolist() if hasattr(value, "tolist") else value for value in row]
    return row
