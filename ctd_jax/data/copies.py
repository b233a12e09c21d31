"""Finds the objects whose inputs are identical. Imports no JAX."""

import hashlib
from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def number_contents(contents: Iterable[bytes]) -> np.ndarray:
    """Gives equal contents one number, which does not depend on their order."""
    digests = b"".join(hashlib.sha256(content).digest()[:16] for content in contents)
    return np.unique(np.frombuffer(digests, "S16"), return_inverse=True)[1]


def number_vectors(rows: np.ndarray) -> np.ndarray:
    """Does what `number_contents` does for rows of numbers. -0 counts as 0, and all NaNs as one value."""
    if rows.dtype.kind == "f":
        return number_contents(np.where(np.isnan(row), np.inf, row + 0).astype("<f8").tobytes() for row in rows)
    return number_contents(row.tobytes() for row in rows)


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Merges two groupings. Objects that are linked through either get one number, the lowest of their `first`.

    >>> joined(np.array([4, 3, 3, 1]), np.array([0, 0, 1, 2])).tolist()
    [3, 3, 3, 1]
    """
    offset = first.max() + 1
    size = offset + second.max() + 1
    links = sparse.coo_array((np.ones(len(first), bool), (first, offset + second)), (size, size))
    components = connected_components(links, directed=False)[1][first]
    lowest = np.full(size, offset)
    np.minimum.at(lowest, components, first)
    return lowest[components]
