"""The structure score of research on people's languages: whether close meanings get close words, with Mantel's test."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from ctd_jax.errors import UserError, choose
from ctd_jax.metrics.corpus import Sequences
from ctd_jax.metrics.meanings import as_number
from ctd_jax.metrics.topography import as_texts, vector_distances

# A function of two phrases, or the name of a distance for each attribute.
Distance: TypeAlias = Callable[[Any, Any], float] | Sequence[str]

MAX_ROUNDS = 3000  # Every pair is compared, and each permutation compares them all again.
MAX_PERMUTATIONS = 10**6
# What the edit distance of two messages is divided by.
LENGTHS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "mean": lambda first, second: (first + second) / 2,
    "longer": np.maximum,
}
FORMS = "equal, linear, linear:RANGE or circular:PERIOD"


class Method(NamedTuple):
    """How topsim is measured, as `metrics.score` takes it."""

    correlation: str = "spearman"
    edit_length: str = "mean"
    permutations: int = 0

    @property
    def keys(self) -> tuple[str, ...]:
        """The scores that it gives."""
        return ("topsim", "mantel_z", "mantel_p") if self.permutations else ("topsim",)

    def checked(self) -> Self:
        choose("correlation", self.correlation, dict.fromkeys(("spearman", "pearson")))
        choose("edit_length", self.edit_length, LENGTHS)
        if not (isinstance(self.permutations, numbers.Integral) and 0 <= self.permutations <= MAX_PERMUTATIONS):
            raise UserError(f"Mantel's test takes up to {MAX_PERMUTATIONS:,} permutations, not {self.permutations!r}.")
        return self


def attribute_distances(values: Sequence[Any], form: str) -> np.ndarray:
    """Returns the `[n, n]` distances between the values of one attribute.

    Args:
        values: one for each round.
        form: `equal` gives 1 where two differ. `linear:RANGE` gives their difference over the range, which by default
            is that of the values. `circular:PERIOD` gives the shorter way round, over half the period.

    >>> attribute_distances([0, 90, 330], "circular:360")[0].round(2).tolist()
    [0.0, 0.5, 0.17]
    """
    name, colon, text = form.partition(":")
    size = number if isinstance(number := as_number(text), float) and number > 0 else 0.0
    if not {"equal": not colon, "linear": size or not colon, "circular": size}.get(name):
        raise UserError(f"An attribute's distance is {form!r}; give {FORMS}, as in circular:360.")
    if name == "equal":
        codes = np.array([*map({value: code for code, value in enumerate(values)}.get, values)])
        return (codes[:, None] != codes).astype(float)
    read = list(map(as_number, values))
    if (word := next((number for number in read if isinstance(number, str)), None)) is not None:
        raise UserError(f"The distance {name} needs numbers, but its attribute has {word!r}; give equal for that one.")
    gaps = np.abs(np.subtract.outer(read, read))
    if name == "linear":
        return gaps / (size or gaps.max() or 1)
    return 1 - np.abs(1 - 2 * (gaps % size) / size)


def phrase_distances(phrases: Any, distance: str | Distance) -> np.ndarray:
    """Returns the distance of each pair of phrases, in the order of SciPy's `pdist`. Attributes' distances add up."""
    if len(phrases) > MAX_ROUNDS:
        raise UserError(f"There are {len(phrases):,} rounds, and these options take {MAX_ROUNDS:,}; score a sample.")
    pairs = np.triu_indices(len(phrases), k=1)
    if isinstance(distance, str):
        return vector_distances(phrases, distance, *pairs)
    if callable(distance):
        try:
            found = np.array(
                [float(distance(one, other)) for n, one in enumerate(phrases) for other in phrases[n + 1 :]]
            )
        except TypeError as error:
            raise UserError(f"The distance must take two phrases and return a number ({error}).") from error
        if not np.isfinite(found).all():
            raise UserError("The distance between two phrases is not finite; return a number for every pair.")
        return found
    if odd := {len(phrase) for phrase in phrases} - {len(distance)}:
        raise UserError(f"There are {len(distance)} distances for a phrase of {min(odd)} values; give one for each.")
    columns = zip(*phrases, strict=True)
    parts = (attribute_distances(*column)[pairs] for column in zip(columns, distance, strict=True))
    return sum(parts, np.zeros(len(pairs[0])))


def structure(messages: Sequences, distances: np.ndarray, method: Method) -> dict[str, float | None]:
    """Correlates the distances between phrases with the edit distances between their messages.

    Mantel's test deals the messages to the phrases at random. Its p is one-sided. If either distance never varies,
    every score is None.
    """
    from scipy import stats  # These take a second to load, which the usual scores need not wait for.
    from scipy.spatial.distance import squareform

    texts, lengths, permutations = as_texts(messages), messages.lengths, method.permutations
    divisors = LENGTHS[method.edit_length](lengths[:, None], lengths)
    edits = squareform(cdist(texts, texts, scorer=Levenshtein.distance) / np.where(divisors, divisors, 1), checks=False)
    relative = distances / (np.abs(distances).max(initial=0) or 1)
    sides = [side.round(12) for side in (relative, edits)]  # Rounding errors must not break ties.
    if not all(len(side) and np.ptp(side) for side in sides):
        return dict.fromkeys(method.keys)
    sides = list(map(stats.rankdata, sides)) if method.correlation == "spearman" else sides
    first, second = (squareform(stats.zscore(side)) for side in sides)

    def correlated(order: np.ndarray) -> float:
        return float(np.clip(np.vdot(first, second[order][:, order]) / (2 * len(edits)), -1, 1))

    observed, random = correlated(np.arange(len(texts))), np.random.default_rng(0)
    if not permutations:
        return {"topsim": observed}
    by_chance = np.array([correlated(random.permutation(len(texts))) for _ in range(permutations)])
    return {
        "topsim": observed,
        "mantel_z": float((observed - by_chance.mean()) / by_chance.std()) if np.ptp(by_chance) > 1e-12 else None,
        "mantel_p": float((1 + np.sum(by_chance >= observed - 1e-12)) / (1 + permutations)),
    }
