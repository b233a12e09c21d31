"""Reads a column that says which concepts are present: a list of tags in each cell, or a yes or a no."""

import ast
import collections
import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

from ctd_jax.data.readers.cells import YES, ColumnReader, are_flags, is_usual_mark
from ctd_jax.data.spelling import folded, plain
from ctd_jax.errors import UserError

SEPARATORS = ";|,"  # A column is split at the first of these that it has.
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")

Key = str | tuple[str, ...]  # A cell as it was given.
TagCell = tuple[str, ...] | None


class Tags(NamedTuple):
    """Each object's tags, or None where they are unknown. A flag's only tag is the name of its column."""

    cells: list[TagCell]
    is_flag: bool


def read_tags(reader: ColumnReader, name: str, empty: str) -> Tags:
    """Reads a column of tags.

    Args:
        reader: the reader of the table.
        name: the column.
        empty: `data.empty_tags`, which says whether an empty cell means no tags or unknown ones.

    Returns:
        Each object's tags, and whether the column only says yes or no.
    """
    keys = _hashable(reader, name)
    distinct = set(keys)
    texts: dict[Key, str] = {key: plain(key) for key in distinct if isinstance(key, str) and plain(key)}
    lists: dict[Key, tuple[str, ...]] = {key: _tidy(key) for key in distinct if isinstance(key, tuple)}
    has_lists = bool(lists) or any(map(_is_bracketed, texts.values()))
    separator = _separator(set(texts.values()))
    lists |= {key: _tidy(_listed(text, separator)) for key, text in texts.items()}
    blanks = distinct - lists.keys()

    whole_cells = reader.listed_marks(name, set(texts.values()))  # A mark may hold a space, as "no data" does.
    lists |= {key: (text,) for key, text in texts.items() if text in whole_cells}
    marks = reader.marks(name, set(itertools.chain(*lists.values())), list(map(lists.get, keys)))
    known = {key: tags for key, tags in lists.items() if not tags or not marks.issuperset(tags)}

    answers = {key: folded(texts[key]) for key in known if key in texts}
    is_flag = not has_lists and are_flags(answers.values())
    read: dict[Key, TagCell]
    if is_flag:
        if {"0", "-1"} <= set(answers.values()):
            row = next(row for row, key in enumerate(keys) if answers.get(key) == "-1")
            raise reader.table.error(row, f"{name} has both -1 and 0; list the one that is unknown in data.missing.")
        read = {key: (name,) if answer in YES else () for key, answer in answers.items()}
    else:
        uses = collections.Counter(tag for key in keys for tag in known.get(key, ()) if tag not in marks)
        usual = reader.spellings(name, uses)
        read = {key: _tidy(usual.get(tag, tag) for tag in tags if tag not in marks) for key, tags in known.items()}

    if empty == "none":
        read |= dict.fromkeys(blanks, ())
    elif empty == "auto" and blanks and read and not has_lists and () not in read.values():
        raise _blank_cell_error(reader, name, next(row for row, key in enumerate(keys) if key in blanks))
    return Tags(list(map(read.get, keys)), is_flag)


def are_lists(values: Iterable[str]) -> bool:
    """Tells whether some value is in brackets, or is made of parts that also occur elsewhere."""
    known = {value for value in values if not is_usual_mark(value)}
    if any(value[0] + value[-1] == "[]" for value in known):
        return True
    for separator in SEPARATORS:
        parts = [set(_tidy(value.split(separator))) for value in known]
        uses = collections.Counter(itertools.chain(*parts))
        recurring = known if separator == "," else {part for part, count in uses.items() if count > 1}
        if any(len(tags) > 1 and tags <= recurring for tags in parts):
            return True
    return False


def _separator(texts: set[str]) -> str:
    """Finds what separates tags. A space does only if no other mark occurs and words recombine, unlike `hip hop`."""
    if marks := [mark for mark in SEPARATORS if any(mark in text for text in texts)]:
        return marks[0]
    uses = collections.Counter(word for text in texts for word in set(text.split()))
    recombine = max(uses.values(), default=0) > 1 or any(map(_is_bracketed, texts))
    return " " if recombine else SEPARATORS[0]


def _blank_cell_error(reader: ColumnReader, name: str, row: int) -> UserError:
    return reader.table.error(
        row,
        f"{name} is empty, which may mean that the object has no such tag or that it is unknown. "
        "Say which with data.empty_tags=none or data.empty_tags=unknown.",
    )


def _hashable(reader: ColumnReader, name: str) -> list[Key]:
    keys: list[Key] = []
    for row, cell in enumerate(reader.table.columns[name]):
        if isinstance(cell, dict):
            raise reader.table.error(row, f"{name} is an object, but data.tags needs a list of tags, or a yes or a no.")
        if isinstance(cell, list):
            keys.append(tuple(map(str, filter(None, cell))))
        else:
            keys.append("" if cell is None else str(cell))
    return keys


def _is_bracketed(text: str) -> bool:
    return text[0] + text[-1] in ("[]", "()", "{}")


def _listed(text: str, separator: str) -> list[str]:
    """Also takes a list as Python, NumPy or JSON prints it."""
    if not _is_bracketed(text):
        return text.split(separator)
    try:
        quoted = list(map(ast.literal_eval, _QUOTED.findall(text)))
    except (SyntaxError, ValueError):
        quoted = []
    return quoted or text[1:-1].split(separator)


def _tidy(tags: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(filter(None, map(plain, tags)))))
