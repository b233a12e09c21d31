"""Comparing whole rows of concept ids, in time and memory that grow with their number of cells."""

import numpy as np


def number_rows(*tables: np.ndarray) -> list[np.ndarray]:
    """Gives the rows of tables of one width a number each. Equal rows get the same, and the order is lexicographic."""
    sizes = list(map(len, tables))
    numbers, bound = np.zeros(sum(sizes), np.int64), 1
    for place in range(tables[0].shape[1] if sum(sizes) else 0):
        column = np.concatenate([table[:, place] for table in tables])
        base = int(np.ptp(column)) + 1
        if bound * base >= 2**63:
            numbers, bound = np.unique(numbers, return_inverse=True)[1], len(numbers)
        numbers, bound = numbers * base + (column - column.min()), bound * base
    return np.split(numbers, np.cumsum(sizes[:-1], dtype=int))


def first_of_each(rows: np.ndarray) -> np.ndarray:
    """Returns the index at which each distinct row first occurs, in the rows' lexicographic order."""
    return np.unique(number_rows(rows)[0], return_index=True)[1]


def find_rows(rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Looks rows up in a table.

    Args:
        rows: `[n, width]` integers.
        table: `[m, width]` integers.

    Returns:
        `[n]`, the last index of each row in `table`, or -1.
    """
    if not len(table):
        return np.full(len(rows), -1)
    wanted, listed = number_rows(rows, table)
    order = np.argsort(listed, kind="stable")
    found = order[np.searchsorted(listed[order], wanted, side="right") - 1]
    return np.where(listed[found] == wanted, found, -1)


def count_concepts(rows: np.ndarray, concepts: int = 0) -> np.ndarray:
    """Returns how often each of at least `concepts` ids occurs. Padding is not counted."""
    size = max(concepts, rows.max(initial=-1) + 1) + 1
    return sum((np.bincount(column + 1, minlength=size) for column in rows.T), np.zeros(size, int))[1:]
