"""Reads a formula such as "red and not (striped or oval)", and works out how likely it is to hold. Imports no JAX."""

import functools
import itertools
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ctd_jax.data.concepts import VALUE, Attribute
from ctd_jax.data.naming import find_phrase
from ctd_jax.data.spelling import folded, plain
from ctd_jax.errors import UserError

MAX_CASES = 4096  # The ways in which a formula's concepts can be true or false together.
MAX_TOKENS = 200
_SIGNS = ("and", "or", "not", "(", ")")
_PIECES = re.compile(r"[()]|[^\s,()]+")

Token: TypeAlias = int | str  # A concept, or one of the signs.


class Formula(NamedTuple):
    """`and`, `or` or `not`, of concepts or of other formulas."""

    operation: str
    operands: tuple["Formula | int", ...]

    @property
    def concepts(self) -> set[int]:
        return set().union(*({part} if isinstance(part, int) else part.concepts for part in self.operands))

    def holds(self, concepts: Collection[int | None]) -> bool:
        """Tells whether it is true of an object that has these concepts."""
        truths = [part in concepts if isinstance(part, int) else part.holds(concepts) for part in self.operands]
        return {"and": all(truths), "or": any(truths), "not": not truths[0]}[self.operation]

    def chances(self, of_concepts: Mapping[int, np.ndarray], attributes: Sequence[Attribute]) -> np.ndarray:
        """Returns its probability for each object, given those of its concepts.

        The values of one attribute exclude each other. All else is taken as independent.

        >>> colour = [Attribute("colour", "value", [0, 1, 2])]
        >>> Formula("or", (0, 1)).chances({0: np.array([0.5]), 1: np.array([0.25])}, colour).tolist()
        [0.75]
        """
        groups: list[dict[int | None, np.ndarray]] = []
        for attribute in attributes:
            named = sorted(self.concepts.intersection(attribute.concepts))
            for group in filter(None, [named] if attribute.kind == VALUE else [[concept] for concept in named]):
                none_of_them = np.maximum(1 - sum(of_concepts[concept] for concept in group), 0)
                groups.append({None: none_of_them} | {concept: of_concepts[concept] for concept in group})
        if math.prod(map(len, groups)) > MAX_CASES:
            raise UserError(f"The formula's concepts combine in more than {MAX_CASES:,} ways; name fewer of them.")
        cases = [case for case in itertools.product(*groups) if self.holds(case)]
        if not cases:
            raise UserError("No object can fit this formula; check it for `and` between two values of one attribute.")
        products = (np.prod([group[one] for group, one in zip(groups, case, strict=True)], axis=0) for case in cases)
        return functools.reduce(np.add, products)


def read_formula(text: str, concepts: Sequence[str], attributes: Sequence[Attribute]) -> Formula | None:
    """Returns the formula in a text, or None if the text only lists concepts.

    `not` binds tightest, then `and`, then `or`. Concepts that stand side by side are joined by `and`. A concept's
    name may itself hold these words, as "black and white" does.

    >>> formula = read_formula("not red oval or red", ["red", "oval"], [Attribute("tags", "tags", [0, 1])])
    >>> [formula.holds(has) for has in ([], [0], [1])]
    [False, True, True]
    """
    names = {
        form for column in attributes for n in column.concepts for form in (concepts[n], column.value_of(concepts[n]))
    }
    pieces = [] if text.lstrip().startswith('["') else list(_pieces(plain(text), names))
    if not any(is_sign for _, is_sign in pieces):
        return None
    if len(pieces) > MAX_TOKENS:
        raise UserError(f"The formula has {len(pieces):,} words, and the limit is {MAX_TOKENS}.")
    tokens = [piece if is_sign else find_phrase([piece], concepts, attributes)[0] for piece, is_sign in pieces]
    formula = _either(tokens, text)
    if tokens:
        raise _malformed(text, "a bracket closes that was not opened")
    return formula


def _pieces(text: str, names: Collection[str]) -> Iterator[tuple[str, bool]]:
    """Yields the longest name at each place, or else a sign. A name that is spelt as a sign must match in its case."""
    spans, exact, any_case = (
        [found.span() for found in _PIECES.finditer(text)],
        set(map(plain, names)),
        set(map(folded, names)),
    )
    longest, end = max(map(len, names)), 0
    for number, (start, stop) in enumerate(spans):
        if start >= end:
            near = itertools.takewhile(lambda span, start=start: span[1] - start <= longest, spans[number:])  # type: ignore[misc]
            end = max((span[1] for span in near if folded(text[start : span[1]]) in any_case), default=stop)
            piece = text[start:end]
            is_sign = piece.lower() in _SIGNS and piece not in exact
            yield piece.lower() if is_sign else piece, is_sign


def _either(tokens: list[Token], text: str) -> Formula:
    """Takes its tokens off the front of the list, as the two functions below do."""
    operands = [_both(tokens, text)]
    while tokens[:1] == ["or"]:
        del tokens[0]
        operands.append(_both(tokens, text))
    return Formula("or", tuple(operands))


def _both(tokens: list[Token], text: str) -> Formula:
    operands = [_operand(tokens, text)]
    while tokens and tokens[0] not in ("or", ")"):
        del tokens[: tokens[0] == "and"]
        operands.append(_operand(tokens, text))
    return Formula("and", tuple(operands))


def _operand(tokens: list[Token], text: str) -> Formula | int:
    token = tokens.pop(0) if tokens else None
    if isinstance(token, int):
        return token
    if token == "not":
        return Formula("not", (_operand(tokens, text),))
    if token != "(":
        raise _malformed(text, f"a concept is missing before {repr(token) if token else 'its end'}")
    inner = _either(tokens, text)
    if not tokens:
        raise _malformed(text, "a bracket is not closed")
    del tokens[0]
    return inner


def _malformed(text: str, cause: str) -> UserError:
    return UserError(f'{text!r} is no formula: {cause}. Write one as in "red and not (striped or oval)".')
