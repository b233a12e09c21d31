"""Reads a column that says which concepts are present: a list of tags in each cell, or a yes or a no."""

import ast
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from ctd_jax.spelling import MISSING, plain
from ctd_jax.table import Table

YES, NO = {"1", "true", "yes", "y", "t", "x"}, {"0", "-1", "false", "no", "n", "f"}
SEPARATORS = ";|,"  # The first of these that a column has is its own.


class Tags(NamedTuple):
    """Each object's tags, or None where they are unknown. A flag's only tag is the name of its column."""

    cells: list[tuple[str, ...] | None]
    is_flag: bool


def are_flags(values: Collection[str]) -> bool:
    return {plain(value).lower() for value in values if value not in MISSING} <= YES | NO | {""}


def read_tags(table: Table, name: str, cells: list[Any]) -> Tags:
    """A column with no separator at all is split at its spaces."""
    if odd := [row for row, cell in enumerate(cells) if isinstance(cell, dict)]:
        raise table.error(odd[0], f"{name} is an object, but data.tags needs a list of tags, or a yes or a no.")
    keys = [
        tuple(map(str, filter(None, own))) if isinstance(own, list) else "" if own is None else str(own)
        for own in cells
    ]
    texts = {key: plain(key) for key in set(keys) if isinstance(key, str)}
    read: dict[Any, tuple[str, ...] | None] = {key: _tidy(key) for key in set(keys) if isinstance(key, tuple)}
    texts = {key: text for key, text in texts.items() if text and text not in MISSING}
    if is_flag := not read and are_flags(texts.values()):
        _check_flags(table, name, keys, texts)
        read = {key: (name,) * (text.lower() in YES) for key, text in texts.items()}
    else:
        mark = next((mark for mark in SEPARATORS if any(mark in text for text in texts.values())), " ")
        read |= {key: _tidy(_listed(text, mark)) for key, text in texts.items()}
    return Tags(list(map(read.get, keys)), is_flag)


def _check_flags(table: Table, name: str, keys: list[Any], texts: dict[str, str]) -> None:
    forms = {text.lower(): key for key, text in texts.items()}
    if {"0", "-1"} <= forms.keys():
        raise table.error(keys.index(forms["-1"]), f"{name} has both -1 and 0; empty the cells that mean unknown.")
    if forms and forms.keys() <= YES and len(texts) < len(set(keys)):
        row = next(row for row, key in enumerate(keys) if key not in texts)
        raise table.error(row, f"{name} is empty, which means unknown, and it is never no; write 0 where it is absent.")


def _listed(text: str, mark: str) -> list[str]:
    """Also takes a list as Python, NumPy or JSON prints it."""
    if text[0] + text[-1] not in ("[]", "()", "{}"):
        return text.split(mark)
    try:
        return list(map(ast.literal_eval, re.findall(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", text))) or text[
            1:-1
        ].split(mark)
    except (SyntaxError, ValueError):
        return text[1:-1].split(mark)


def _tidy(tags: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(set(filter(None, map(plain, tags)))))
