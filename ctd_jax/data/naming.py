"""Reads an object's concepts from text, in any form in which we print them."""

import json
import re
from collections.abc import Collection, Sequence

from ctd_jax.data.concepts import VALUE, Attribute
from ctd_jax.data.spelling import folded, plain
from ctd_jax.errors import UserError, suggest

_BETWEEN = re.compile(r"[, ]+|$")


def find_concepts(names: str | Sequence[str], concepts: Sequence[str]) -> list[int]:
    """Reads the concepts that a user named. Case matters only where two concepts differ in nothing else.

    Args:
        names: a list, a JSON list, or one text with commas or spaces between names. A name may itself hold commas and
            spaces, and may be escaped as an ASCII terminal shows it.
        concepts: the name of each concept id.

    Returns:
        The concepts' ids, in the order given.

    >>> find_concepts("size=small, city=Paris, France", ["city=Paris", "city=Paris, France", "size=small"])
    [2, 1]
    """
    exact: dict[str, set[int]] = {}
    any_case: dict[str, set[int]] = {}
    for number, concept in enumerate(concepts):
        for form in (concept.encode("ascii", "backslashreplace").decode(), concept):
            exact[plain(form)] = {number}
            any_case.setdefault(folded(form), set()).add(number)
    found = []
    for name in _names(names, exact, any_case):
        meant = exact.get(plain(name)) or any_case.get(folded(name))
        if not meant:
            raise UserError(f"{name!r} is not a concept of this run, as {concepts[0]!r} is.{suggest(name, concepts)}")
        found.append(_only_one(name, meant, concepts))
    return found


def find_phrase(phrase: str | Sequence[str], concepts: Sequence[str], attributes: Sequence[Attribute]) -> list[int]:
    """Does what `find_concepts` does, but a value that only one attribute has needs no `attribute=` before it.

    >>> attributes = [Attribute("n", "value", [0]), Attribute("tint", "value", [1])]
    >>> find_phrase("Dark red 2", ["n=2", "tint=dark red"], attributes)
    [1, 0]
    """
    meanings: dict[str, set[int]] = {}
    for attribute in attributes:
        for concept in attribute.concepts:
            for form in (concepts[concept], attribute.value_of(concepts[concept])):
                meanings.setdefault(folded(form), set()).add(concept)
    exact = {plain(name): {concept} for concept, name in enumerate(concepts)}
    known = meanings | exact
    found = []
    for name in map(plain, _names(phrase, known, meanings)):
        meant = known.get(name) or meanings.get(folded(name))
        if not meant:
            word = (name.split() or [""])[0]
            raise UserError(f"{word!r} is not a concept of this run, as {concepts[0]!r} is.{suggest(word, meanings)}")
        found.append(_only_one(name, meant, concepts))
    for attribute in attributes:
        if attribute.kind == VALUE and len(conflicting := sorted(set(found) & set(attribute.concepts))) > 1:
            raise UserError(
                f"No object has both {concepts[conflicting[0]]} and {concepts[conflicting[1]]}; ask for one."
            )
    return list(dict.fromkeys(found))


def _only_one(name: str, meant: set[int], concepts: Sequence[str]) -> int:
    if len(meant) > 1:
        raise UserError(f"{name!r} may be {' or '.join(concepts[concept] for concept in sorted(meant))}; say which.")
    return min(meant)


def _names(given: str | Sequence[str], exact: Collection[str], any_case: Collection[str]) -> list[str]:
    """Cuts a text into known names. If that fails, the last item is the text after the longest run of known ones."""
    if not isinstance(given, str):
        return list(map(str, given)) or [""]
    try:
        if isinstance(listed := json.loads(given), list):
            return list(map(str, listed)) or [""]
    except ValueError:
        pass
    text = plain(given)
    gaps = list(_BETWEEN.finditer(text))
    parses: dict[int, list[str]] = {0: []}  # By the position at which they end.
    for start in range(len(text)):
        for gap in gaps if start in parses else ():
            name = text[start : gap.start()]
            if name and (name in exact or folded(name) in any_case):
                parses.setdefault(gap.end(), [*parses[start], name])
    end = max(parses)
    if text and end == len(text):
        return parses[end]
    return [*parses[end], text[end:].split(",")[0]]
