"""Reads messages and phrases from a table of any system, or from one of our transcripts."""

import itertools
import json
import logging
import re
from pathlib import Path
from typing import Any

from ctd_jax.metrics.cells import Words, doubtful_separator, is_nested, printed_sequence, split, sure_separator
from ctd_jax.spelling import plain, respellings
from ctd_jax.table import Table, read_table

COLUMNS = ("message", "phrase")
SAMPLE = 2000  # Distinct cells from which a column's separator is found.
log = logging.getLogger(__name__)

Rows = list[list[str]]


def read_corpus(path: str | Path, separator: str | None = None) -> tuple[Rows, Rows]:
    """Returns the columns `message` and `phrase`. A cell is a list, a printed one, or words between separators.

    Without `separator`, each column's is found from its cells.
    """
    table = read_table(path, needed=COLUMNS)
    texts = {name: _sample(table.columns[name]) for name in COLUMNS}
    printed = {name: _is_printed(texts[name]) for name in COLUMNS}
    marks = {name: sure_separator(texts[name]) if separator is None else separator for name in COLUMNS}
    if separator is None:
        several = {name: _has_several(table.columns[name], marks[name]) for name in COLUMNS}
        doubts = {name: "" if printed[name] or several[name] else doubtful_separator(texts[name]) for name in COLUMNS}
        numbers = bool(doubts["message"]) and all(re.fullmatch(r"[\d\W_]*", cell) for cell in texts["message"])
        for name in COLUMNS:
            if doubts[name] and (any(several.values()) or (numbers and all(doubts.values()))):
                marks[name] = doubts[name]
            elif doubts[name]:
                log.warning(
                    "note: each %s is read as one word, though most hold %r. Give --separator if it parts words.",
                    *(name, doubts[name]),
                )
            if marks[name] != " " and not printed[name]:
                log.warning("note: each %s is split at %r. Give --separator=' ' to split at spaces.", name, marks[name])
    messages, phrases = (_column(table, name, printed[name], marks[name]) for name in COLUMNS)
    if [] in phrases:
        raise table.error(phrases.index([]), "the phrase is empty; fill it in or remove the row.")
    return messages, phrases


def as_spelled(word: str, rows: Rows) -> str:
    """Returns `word` in the form that `rows` give it, such as 0.0 for 0."""
    return next((own for own in set(itertools.chain.from_iterable(rows)) if plain(own) == plain(word)), word)


def _sample(cells: list[Any]) -> list[str]:
    spread = cells[:: max(1, len(cells) // SAMPLE)]
    return [cell.strip() for cell in spread if isinstance(cell, str) and cell.strip()]


def _is_printed(texts: list[str]) -> bool:
    """`[UNK]` is a word if it stands among other words."""
    found = [words for words in map(printed_sequence, texts) if words is not None]
    return bool(found) and (len(found) == len(texts) or any(len(words) > 1 for words in found))


def _has_several(cells: list[Any], mark: str) -> bool:
    def words(cell: Any) -> Any:
        return printed_sequence(cell) or split(cell, mark) if isinstance(cell, str) else cell

    return any(isinstance(own, list) and len(own) > 1 for own in map(words, cells[:: max(1, len(cells) // SAMPLE)]))


def _column(table: Table, name: str, printed: bool, mark: str) -> Rows:
    rows = [_words(table, name, row, cell, printed, mark) for row, cell in enumerate(table.columns[name])]
    forms = respellings(set(itertools.chain.from_iterable(rows)))
    return [list(map(forms.get, row, row)) for row in rows] if forms else rows


def _words(table: Table, name: str, row: int, cell: Any, printed: bool, mark: str) -> list[str]:
    words: Words | None
    if isinstance(cell, list) and not any(isinstance(word, list | dict) for word in cell):
        words = [json.dumps(word) if isinstance(word, bool) else word for word in cell]
    elif not isinstance(cell, str):
        raise table.error(row, f"the {name} is {json.dumps(cell)[:40]}; give text or a list of words.")
    elif printed and cell.strip():
        words = printed_sequence(cell.strip())
    else:
        words = None if ("[" in cell or "(" in cell) and is_nested(cell) else split(cell, mark)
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
