"""Formulas over a world's features: which exist, which are held out, and whether a message says one. NumPy only.

A formula is a phrase that is read from left to right, so `a and not b or c` is `(a and (not b)) or c`. As numbers, the
features come first, then `and`, `or` and `not`.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ctd_jax import metrics
from ctd_jax.errors import UserError

OPERATIONS = AND, OR, NOT = "and", "or", "not"
MAX_FEATURES = 200
MAX_LITERALS = 3
UNSEEN_SHARE = 0.2  # Of all formulas. That makes 63 of ShapeWorld's 312.
VALIDATION_SHARE = 0.125  # Of the seen ones, which training leaves out too.
TRIPLES = 2000  # So many formulas of three literals are drawn.


class Formula(NamedTuple):
    """Its `features`, which of them are `negated`, and the `operations` between them."""

    features: tuple[int, ...]
    negated: tuple[bool, ...]
    operations: tuple[str, ...] = ()

    def truth(self, has: np.ndarray) -> np.ndarray:
        """Marks the objects that fit, given `[objects, features]` booleans.

        >>> Formula((0, 1), (False, True), ("and",)).truth(np.array([[1, 0], [1, 1]], bool)).tolist()
        [True, False]
        """
        truth, *others = (
            has[:, feature] != negated for feature, negated in zip(self.features, self.negated, strict=True)
        )
        for operation, literal in zip(self.operations, others, strict=True):
            truth = truth & literal if operation == AND else truth | literal
        return truth

    def tokens(self, features: int) -> list[int]:
        """Returns its phrase, in a world with so many features."""
        tokens = []
        for operation, negated, feature in zip((None, *self.operations), self.negated, self.features, strict=True):
            words = [operation] * bool(operation) + [NOT] * negated
            tokens += [*(features + OPERATIONS.index(str(word)) for word in words), feature]
        return tokens


def parse(tokens: Sequence[int | None], features: int) -> Formula | None:
    """Undoes `Formula.tokens`, or returns None for what is no formula.

    >>> parse([4, 0, 3, 1], features=2), parse([0, 1], features=2)
    (Formula(features=(0, 1), negated=(True, False), operations=('or',)), None)
    """
    literals: list[tuple[int, bool]] = []
    operations: list[str] = []
    negated = False
    for token in tokens:
        if token is None:
            return None
        word, wants_literal = (
            OPERATIONS[token - features] if token >= features else "",
            len(literals) == len(operations),
        )
        if wants_literal == (word in (AND, OR)):
            return None
        if word == NOT:
            negated = not negated
        elif word:
            operations.append(word)
        else:
            literals.append((token, negated))
            negated = False
    if len(literals) == len(operations):
        return None
    said, negations = zip(*literals, strict=True)
    return Formula(said, negations, tuple(operations))


class _Distinct:
    """Keeps a formula unless it is never true, always true, or true of the same objects as one that it has kept."""

    def __init__(self, has: np.ndarray) -> None:
        self._has = np.asfortranarray(has)
        self._known = {np.packbits(np.full(len(has), truth)).tobytes() for truth in (False, True)}

    def __call__(self, formula: Formula) -> bool:
        truth = np.packbits(formula.truth(self._has)).tobytes()
        is_new = truth not in self._known
        self._known.add(truth)
        return is_new


def all_formulas(has: np.ndarray, seed: int) -> dict[str, list[Formula]]:
    """Lists the formulas that differ on some objects, and splits them.

    Args:
        has: `[objects, features]` booleans, with each combination once.
        seed: fixes the split.

    Returns:
        `features` has each feature alone, and those are among `train`. `validation` and `unseen` are held out at
        random. `triples` is a sample of the formulas of three literals.
    """
    count, distinct, random = has.shape[1], _Distinct(has), np.random.default_rng(seed)
    if count > MAX_FEATURES:
        raise UserError(f"There are {count:,} concepts, and formulas take at most {MAX_FEATURES}; set data.min_count.")
    features = list(filter(distinct, (Formula((feature,), (False,)) for feature in range(count))))
    negations = (Formula((feature,), (True,)) for feature in range(count))
    forms = itertools.combinations(range(count), 2), itertools.product((False, True), repeat=2), ((AND,), (OR,))
    others = list(filter(distinct, itertools.chain(negations, itertools.starmap(Formula, itertools.product(*forms)))))
    others = [others[row] for row in random.permutation(len(others))]

    seen = int((1 - UNSEEN_SHARE) * (len(features) + len(others)))
    trained = round((1 - VALIDATION_SHARE) * seen) - len(features)
    if count < MAX_LITERALS or trained < len(features):
        raise UserError(f"These objects give only {len(features) + len(others)} formulas; give them more attributes.")
    triples = (
        Formula(
            tuple(random.choice(count, MAX_LITERALS, replace=False).tolist()),
            tuple((random.random(MAX_LITERALS) < 0.5).tolist()),
            tuple(random.choice((AND, OR), MAX_LITERALS - 1).tolist()),
        )
        for _ in range(TRIPLES)
    )
    return {
        "features": features,
        "train": features + others[:trained],
        "validation": others[trained : seen - len(features)],
        "unseen": others[seen - len(features) :],
        "triples": list(filter(distinct, triples)),
    }


def equivalent_share(rounds: Sequence[Mapping[str, list]], names: Sequence[str], has: np.ndarray) -> float:
    """Returns the share of messages that decode to a formula which is true of the same objects as their phrase.

    One lexicon serves all the rounds. It is CBM's, which matches each word with one feature, `and`, `or` or `not`.

    Args:
        rounds: each has a `message` of words and a `phrase` of names.
        names: of the features, followed by the three operations.
        has: `[objects, features]` booleans.
    """
    numbers, features = {name: number for number, name in enumerate(names)}, has.shape[1]
    messages, phrases = (
        [row["message"] for row in rounds],
        [[numbers[name] for name in row["phrase"]] for row in rounds],
    )
    lexicon: dict = metrics.lexicon(messages, phrases, shared_concepts=True)

    def is_equivalent(message: list[int], phrase: list[int]) -> bool:
        said, meant = parse([lexicon.get(word) for word in message], features), parse(phrase, features)
        return bool(said and meant and np.array_equal(said.truth(has), meant.truth(has)))

    return float(np.mean(list(map(is_equivalent, messages, phrases))))
