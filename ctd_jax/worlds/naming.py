"""Reads an object's concepts from text, in any form in which we print them."""

import json
import re
from collections.abc import Sequence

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
