"""Reads messages and phrases from a table of any system, or from one of our transcripts."""

import collections
import itertools
import json
import logging
import shlex
from collections.abc import Callable, Collection, Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctd_jax.data.spelling import MISSING, column_name, folded, plain
from ctd_jax.data.table import Cell, Table, read_in_parts, read_table
from ctd_jax.errors import UserError
from ctd_jax.files import user_path
from ctd_jax.metrics.cells import Words, is_nested, printed_sequence, split
from ctd_jax.metrics.corpus import ABSENT, CodedRows, Sequences, encode, encode_texts
from ctd_jax.metrics.separators import find_separators, sample_of

log = logging.getLogger(__name__)


class Corpus(NamedTuple):
    """One message and one phrase for each round, and the round's group if a column names one."""

    messages: CodedRows
    phrases: CodedRows
    groups: Sequence[str] = ()

    def by_group(self) -> dict[str, "Corpus"]:
        """Returns each group's rounds, in the order in which the groups first come."""
        rows = collections.defaultdict(list)
        for row, group in enumerate(self.groups):
            rows[group].append(row)
        return {
            group: Corpus(
                CodedRows(_subset(self.messages.sequences, kept, "messages")),
                CodedRows(_subset(self.phrases.sequences, kept, "phrases")),
            )
            for group, kept in rows.items()
        }


def read_corpus(
    path: str | Path,
    separator: str | None = None,
    *,
    message: str = "message",
    phrase: Sequence[str] = ("phrase",),
    phrase_separator: str | None = None,
    missing: Collection[str] | None = None,
    fold: bool = True,
    group: str | None = None,
) -> Corpus:
    """Reads a table's messages and phrases. A cell is a list, a printed list, or words between separators.

    Args:
        path: the table.
        separator: what stands between words. By default it is inferred from the cells.
        message: the column of the messages.
        phrase: the column of the phrases, or several that each hold one value.
        phrase_separator: what stands between concepts.
        missing: the values that mean an unknown concept. Their rounds are left out. By default a value such as NA is
            refused, since it could be either.
        fold: whether concepts that differ only in case or width are one.
        group: a column that says to which language each round belongs.
    """
    message, phrase = column_name(message), [column_name(name) for name in phrase]
    grouping = [] if group is None else [column_name(group)]
    table = _read_columns(user_path(path), [message, *phrase, *grouping])
    message_cells = table.columns[message]
    phrase_cells = table.columns[phrase[0]] if len(phrase) == 1 else _joined(table, phrase)
    message_sample, phrase_sample = sample_of(message_cells), sample_of(phrase_cells)
    message_mark, phrase_mark = find_separators(table.path, message_sample, phrase_sample, separator, phrase_separator)
    messages = _column(table, "message", message_cells, message_sample.printed, message_mark)
    phrases = _column(table, "phrase", phrase_cells, phrase_sample.printed, phrase_mark)
    if not (lengths := phrases.lengths).all():
        raise table.error(int(lengths.argmin()), "the phrase is empty; fill it in or remove the row.")
    groups = [plain(str(cell)) for (cell,) in _joined(table, grouping)]
    if (known := _known_rounds(table, phrases, missing)) is not None:
        messages, phrases = _subset(messages, known, "messages"), _subset(phrases, known, "phrases")
        groups = list(itertools.compress(groups, known))
    return Corpus(CodedRows(_merged(messages, plain)), CodedRows(_merged(phrases, folded if fold else plain)), groups)


def is_transcript(path: Path) -> bool:
    """Tells whether a run wrote the file, by the keys of its first round."""
    if path.suffix != ".jsonl" or not path.is_file():
        return False
    with path.open("rb") as file:
        try:
            first = json.loads(file.readline())
        except (ValueError, RecursionError):
            return False
    keys = set(first) if isinstance(first, dict) else set()
    return keys >= {"phrase", "message", "correct", "choice"} and not keys.isdisjoint({"correct_hard", "panels"})


def _read_columns(path: Path, names: Sequence[str]) -> Table:
    if len(set(names)) < len(names):
        raise UserError(f"The flags name the column {max(names, key=names.count)!r} twice; name each column once.")
    try:
        return read_table(path, needed=names)
    except UserError as error:
        present = _column_names(path)
        absent = [name for name in names if name not in present]
        if not present or not absent:
            raise
        raise UserError(
            f"{path} has no column {absent[0]!r}. Its columns are {', '.join(present)}. Name the messages' with "
            "--message=COLUMN, and the phrases' with --phrase=COLUMN or, for one column per attribute, --phrase=A,B."
        ) from error


def _column_names(path: Path) -> list[str]:
    """Returns an empty list for a file that is not a table, or that cannot be read twice, such as a pipe."""
    try:
        return list(next(read_in_parts(path)).columns) if path.is_file() else []
    except UserError:
        return []


def _joined(table: Table, names: Sequence[str]) -> list[list[Cell]]:
    for name in names:
        for row, cell in enumerate(table.columns[name]):
            if not isinstance(cell, str | bool) or cell == "":
                raise table.error(row, f"the {name} is {json.dumps(cell)[:40]}; give one value or remove the row.")
    return [list(cells) for cells in zip(*(table.columns[name] for name in names), strict=True)]


def _known_rounds(table: Table, phrases: Sequences, missing: Collection[str] | None) -> np.ndarray | None:
    """Marks the rounds that have no unknown concept, or returns None if that is all of them."""
    values = list(map(str, phrases.symbols))
    if missing is None:  # These are matched exactly, since `none` and `Na` are ordinary values.
        found = {code: value for code, value in enumerate(values) if value in MISSING}
    else:
        marks = set(map(folded, missing))
        found = {code: value for code, value in enumerate(values) if folded(value) in marks}
    if not found:
        return None
    unknown = np.asarray(np.isin(phrases.codes, list(found)).any(axis=1))
    if missing is None:
        raise table.error(
            int(unknown.argmax()),
            f"{found[min(found)]!r} may be a concept, or may mean unknown. Give "
            f"--missing={shlex.quote(','.join(found.values()))} to leave out the rounds with an unknown concept "
            f"({unknown.sum():,} of {len(unknown):,}), or --missing='' to keep every value as a concept.",
        )
    if unknown.all():
        raise UserError(f"Every phrase of {table.path} holds a mark in --missing, so there is nothing to score.")
    log.info("note: %d of %d rounds have an unknown concept, and are left out.", unknown.sum(), len(unknown))
    return ~unknown


def _subset(rows: Sequences, kept: np.ndarray | list[int], name: str) -> Sequences:
    return encode(iter(CodedRows(Sequences(rows.codes[kept], rows.symbols))), name)


def _merged(rows: Sequences, form: Callable[[str], str]) -> Sequences:
    """Gives one code to the values that have the same `form`. They keep the first one's spelling."""
    forms = [form(str(value)) for value in rows.symbols]
    spellings: dict[str, Hashable] = {}
    for key, value in zip(forms, rows.symbols, strict=True):
        spellings.setdefault(key, value)
    if len(spellings) == len(forms):
        return rows
    codes = {key: code for code, key in enumerate(spellings)}
    return Sequences(np.array([*map(codes.get, forms), ABSENT], np.int32)[rows.codes], list(spellings.values()))


def _column(table: Table, name: str, cells: list[Cell], printed: bool, separator: str) -> Sequences:
    spaced = not printed and separator == " " and set(map(type, cells)) == {str}
    if spaced and not any(map("".join(cells).__contains__, "[(\0")):  # The usual file needs no checks.
        return encode_texts(cells, f"{name}s")
    return encode([_words(table, name, row, cell, printed, separator) for row, cell in enumerate(cells)], f"{name}s")


def _words(table: Table, name: str, row: int, cell: Cell, printed: bool, separator: str) -> list[str]:
    words: Words | None
    if isinstance(cell, list) and not any(isinstance(word, list | dict) for word in cell):
        words = [json.dumps(word) if isinstance(word, bool) else word for word in cell]
    elif not isinstance(cell, str):
        raise table.error(row, f"the {name} is {json.dumps(cell)[:40]}; give text or a list of words.")
    elif printed and cell.strip():
        words = printed_sequence(cell.strip())
    else:
        words = None if ("[" in cell or "(" in cell) and is_nested(cell) else split(cell, separator)
    if words is None or ("..." in words and printed):
        raise table.error(
            row, f"the {name} is {cell[:40]!r}, which is not one whole printed list; write its words between spaces."
        )
    if None not in words:
        return words  # type: ignore[return-value]
    kept = [word for word in words if word is not None]
    if name == "phrase" and words[: len(kept)] != kept:
        raise table.error(row, "the phrase has a gap, which would move its other concepts to the wrong attributes.")
    return kept
