"""Spreads a few labels to all objects, along the attributes that were found without them."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.linear_model import RidgeCV

from ctd_jax.discovery.additive import Model, Points, Values, one_hots, refined
from ctd_jax.discovery.whitening import Whitening

REFINEMENTS = 10


def spread_labels(points: Points, whitening: Whitening, known: Values, sizes: Sequence[int], found: Values) -> Model:
    """Labels every object from a few labels.

    Each attribute takes whichever of three guesses agrees best with its labels, and the earliest in a tie. The first is
    an attribute that was found without labels. The second is a regression on the labels, refined by EM. The third
    is that regression as it is, which is judged by leave-one-out accuracy.

    Args:
        points: `[objects, components]` whitened features.
        whitening: the whitening that gave them.
        known: `[objects, attributes]` labels, with -1 where there is none.
        sizes: how many values each attribute has.
        found: `[objects, attributes]` values that were found without labels.

    Returns:
        The additive model of the labelled attributes.
    """
    softened = points * whitening.variances**0.25
    fits = [_regression(softened, labels, size) for labels, size in zip(known.T, sizes, strict=True)]
    settled = refined(points, np.column_stack([guess for guess, _ in fits]), sizes, REFINEMENTS)
    renamed = [
        [_renamed(column, labels, size) for column in found.T] for labels, size in zip(known.T, sizes, strict=True)
    ]
    agreement = [[_agreement(column, labels) for column in row] for row, labels in zip(renamed, known.T, strict=True)]
    columns = []
    for place, partner in enumerate(linear_sum_assignment(agreement, maximize=True)[1]):
        choices = [
            (column, _agreement(column, known[:, place])) for column in (renamed[place][partner], settled[:, place])
        ]
        chosen = max([*choices, fits[place]], key=lambda choice: choice[1])[0]
        columns.append(np.where(known[:, place] >= 0, known[:, place], chosen))
    return Model.of(points, np.column_stack(columns), sizes)


def _regression(points: np.ndarray, labels: np.ndarray, size: int) -> tuple[np.ndarray, float]:
    """Returns every object's value, and the share of the labels that are right when left out."""
    if (labelled := labels >= 0).sum() < 2:
        return np.full(len(labels), labels.max(initial=0)), 0.0
    targets = one_hots(labels[labelled, None], [size]).T
    ridge = RidgeCV(np.logspace(-2, 1, 4), scoring="neg_mean_squared_error", store_cv_results=True)
    left_out = ridge.fit(points[labelled], targets).cv_results_.argmax(axis=1)
    return ridge.predict(points).argmax(axis=1), float((left_out == labels[labelled, None]).mean(axis=0).max())


def _renamed(column: np.ndarray, labels: np.ndarray, size: int) -> np.ndarray:
    """Renames found values to the labels that they most often occur with, one to one where that is possible."""
    cooccurrences = np.zeros((column.max() + 1, size))
    np.add.at(cooccurrences, (column[labels >= 0], labels[labels >= 0]), 1)
    names = cooccurrences.argmax(axis=1)
    values, matched = linear_sum_assignment(cooccurrences, maximize=True)
    names[values] = matched
    return names[column]


def _agreement(column: np.ndarray, labels: np.ndarray) -> float:
    return float((column == labels).sum() / max((labels >= 0).sum(), 1))
