"""Reads an object's concepts from text, in any form in which we print them."""

import json
import re
from collections.abc import Sequence

from ctd_jax.concepts import VALUE, Attribute
from ctd_jax.errors import UserError, suggest
from ctd_jax.spelling import plain

_BETWEEN = re.compile(r"[, ]+|$")


def find_concepts(names: str | Sequence[str], concepts: Sequence[str]) -> list[int]:
    """Returns the ids of concepts that are listed, or are in one text between commas or spaces, or in a JSON list.

    A concept may itself hold commas and spaces, and may be escaped as an ASCII terminal shows it.

    >>> find_concepts("size=small, city=Paris, France", ["city=Paris", "city=Paris, France", "size=small"])
    [2, 1]
    """
    known = {plain(concept.encode("ascii", "backslashreplace").decode()): n for n, concept in enumerate(concepts)}
    known |= {plain(concept): number for number, concept in enumerate(concepts)}
    listed = _split(names, sorted(known, key=len, reverse=True)) if isinstance(names, str) else list(map(str, names))
    for name in listed or [""]:
        if plain(name) not in known:
            raise UserError(f"{name!r} is not a concept of this run, as {concepts[0]!r} is.{suggest(name, concepts)}")
    return [known[plain(name)] for name in listed]


def find_phrase(phrase: str | Sequence[str], concepts: Sequence[str], attributes: Sequence[Attribute]) -> list[int]:
    """Is `find_concepts` in any case, where a value that only one attribute has may stand alone.

    >>> attributes = [Attribute("n", "value", [0]), Attribute("tint", "value", [1])]
    >>> find_phrase("Dark red 2", ["n=2", "tint=dark red"], attributes)
    [1, 0]
    """
    meanings: dict[str, set[int]] = {}
    for attribute in attributes:
        for concept in attribute.concepts:
            for form in (concepts[concept], attribute.value_of(concepts[concept])):
                meanings.setdefault(plain(form).casefold(), set()).add(concept)
    exact = {plain(name): {concept} for concept, name in enumerate(concepts)}
    known = exact | {form: own for form, own in meanings.items() if form not in exact}
    if isinstance(phrase, str):
        cased = _split(phrase, sorted(known, key=len, reverse=True))
        phrase = (
            cased if set(cased) <= known.keys() else _split(phrase.casefold(), sorted(meanings, key=len, reverse=True))
        )
    found = []
    for name in map(plain, phrase or [""]):
        own = sorted(known.get(name) or meanings.get(name.casefold(), set()))
        if not own:
            word = (name.split() or [""])[0]
            raise UserError(f"{word!r} is not a concept of this run, as {concepts[0]!r} is.{suggest(word, meanings)}")
        if len(own) > 1:
            raise UserError(f"{name!r} may be {' or '.join(concepts[concept] for concept in own)}; say which.")
        found += own
    for attribute in attributes:
        if attribute.kind == VALUE and len(rivals := sorted(set(found) & set(attribute.concepts))) > 1:
            raise UserError(f"No object has both {concepts[rivals[0]]} and {concepts[rivals[1]]}; ask for one.")
    return list(dict.fromkeys(found))


def _split(text: str, longest_first: list[str]) -> list[str]:
    """Where no reading uses up the text, the last part is what stands where the furthest reading ends."""
    try:
        if isinstance(listed := json.loads(text), list):
            return list(map(str, listed))
    except ValueError:
        pass
    text = plain(text)
    readings: dict[int, list[str]] = {0: []}  # By where they end.
    for start in range(len(text)):
        for name in longest_first if start in readings else ():
            if text.startswith(name, start) and (gap := _BETWEEN.match(text, start + len(name))):
                readings.setdefault(gap.end(), [*readings[start], name])
    end = max(readings)
    return readings[end] if end == len(text) else [*readings[end], text[end:].split(",")[0]]
