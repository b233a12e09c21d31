"""What attributes tell, and what they tell of each other. A column has one value for each object. All is in nats."""

import itertools

import numpy as np
from scipy.special import entr

from ctd_jax.discovery.additive import Values, renumbered

CHANCE_PER_CELL = 0.7  # Over all objects, a little more than a cell of a contingency table shares by chance.


def entropy(*columns: np.ndarray) -> float:
    """Returns the joint entropy of some attributes."""
    return float(entr(np.bincount(combined(*columns)) / len(columns[0])).sum())


def combined(*columns: np.ndarray) -> np.ndarray:
    """Returns one attribute whose values are the combinations of some attributes' values."""
    joint = columns[0]
    for column in columns[1:]:
        joint = renumbered((joint * (column.max() + 1) + column)[:, None])[:, 0]
    return joint


def shared_information(first: np.ndarray, second: np.ndarray) -> float:
    """Returns the mutual information of two attributes, beyond what chance gives in so many objects."""
    by_chance = int(first.max() * second.max()) / (2 * len(first))
    return max(entropy(first) + entropy(second) - entropy(first, second) - by_chance, 0)


def total_correlation(values: Values) -> float:
    """Returns the information that attributes share all at once, beyond chance. Too few objects hide much of it."""
    return entropy(*np.random.default_rng(0).permuted(values, axis=0).T) - entropy(*values.T)


def redundancy(values: Values, allowance: float) -> float:
    """Returns what attributes share in pairs or, if that is more, their total correlation beyond an `allowance`."""
    in_pairs = sum(shared_information(*pair) for pair in itertools.combinations(values.T, 2))
    return max(in_pairs, total_correlation(values) - allowance)


def shared_by_splits(column: np.ndarray, partners: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Returns how much less `column` would share with `other`, if one of its values were merged with its partner."""
    size = other.max() + 1
    table = np.bincount(column * size + other, minlength=len(partners) * size).reshape(-1, size)
    both, apart = table + table[partners], _total_entropies(table)
    by_chance = CHANCE_PER_CELL * ((both > 0).sum(axis=1) - 1)
    return (_total_entropies(both) - apart - apart[partners] - by_chance).clip(0) / len(column)


def _total_entropies(table: np.ndarray) -> np.ndarray:
    """Returns the entropy of each row of counts, times its sum."""
    return entr(table).sum(axis=1) - entr(table.sum(axis=1))
