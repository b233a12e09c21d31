"""The 13 rules, and the triples of values that fit exactly one of them."""

import functools
from collections.abc import Callable

import numpy as np

from ctd_jax.errors import UserError

ATTRIBUTES = ("number", "shape", "size", "colour")
NO_RULE = -1

Rule = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def _steps(first: int, second: int) -> Rule:
    return lambda a, b, c: (b - a == first) & (c - b == second)


# The eight of joint training in the order of Figure 7, then the five of pre-training in the order of Figure 8.
_FITS: dict[str, Rule] = {
    "constant": _steps(0, 0),
    "add": lambda a, b, c: c == a + b,
    "minus": lambda a, b, c: c == a - b,
    "min": lambda a, b, c: (c == np.minimum(a, b)) & (a != b),
    "max": lambda a, b, c: (c == np.maximum(a, b)) & (a != b),
    "progression_2": _steps(2, 2),
    "varprogression_-1": _steps(-1, -2),
    "varprogression_2": _steps(2, 1),
    "progression_1": _steps(1, 1),
    "progression_-1": _steps(-1, -1),
    "progression_-2": _steps(-2, -2),
    "varprogression_1": _steps(1, 2),
    "varprogression_-2": _steps(-2, -1),
}
RULES = tuple(_FITS)
JOINT, PRETRAINING = range(8), range(8, 13)


@functools.cache
def rule_of(values: int) -> np.ndarray:
    """Returns for each `[a, b, c]` below `values` the one rule that it fits, or `NO_RULE`. No panel holds a 0."""
    a, b, c = np.ogrid[1:values, 1:values, 1:values]
    fits = np.array([fit(a, b, c) for fit in _FITS.values()])
    table = np.pad(np.where(fits.sum(axis=0) == 1, fits.argmax(axis=0), NO_RULE), (1, 0), constant_values=NO_RULE)
    for rule, name in enumerate(RULES):
        if rule not in table:
            raise UserError(f"raven.values is {values}, and no row of values below that fits {name} alone; raise it.")
    return table


def concept_names(rules: np.ndarray) -> list[str]:
    """Returns the phrase of one problem: each attribute with its rule."""
    return [f"{attribute}:{RULES[rule]}" for attribute, rule in zip(ATTRIBUTES, rules, strict=True)]
