"""Reads messages and phrases from a table of any system, or from one of our transcripts."""

import json
import logging
import re
from pathlib import Path
from typing import Any

from ctd_jax.errors import UserError
from ctd_jax.metrics.cells import (
    Words,
    doubtful_separator,
    is_nested,
    printed_sequence,
    recombines,
    split,
    sure_separator,
)
from ctd_jax.metrics.corpus import CodedRows, encode, encode_texts
from ctd_jax.spelling import plain, respellings
from ctd_jax.table import Table, read_table

COLUMNS = ("message", "phrase")
SAMPLE = 2000  # Cells from which a column's separator is found.
log = logging.getLogger(__name__)


def read_corpus(path: str | Path, separator: str | None = None) -> tuple[CodedRows, CodedRows]:
    """Returns the columns `message` and `phrase`. A cell is a list, a printed one, or words between separators.

    Without `separator`, each column's is found from its cells.
    """
    table = read_table(path, needed=COLUMNS)
    samples = {name: cells[:: max(1, len(cells) // SAMPLE)] for name, cells in table.columns.items()}
    texts = {
        name: [one.strip() for one in own if isinstance(one, str) and one.strip()] for name, own in samples.items()
    }
    printed = {name: _is_printed(texts[name]) for name in COLUMNS}
    if separator is None:
        marks = _separators(samples, {name: [] if printed[name] else texts[name] for name in COLUMNS})
    else:  # A column that lacks it has spaces. Only messages come as runs of characters.
        holds = {name: any(separator in text for text in texts[name]) for name in COLUMNS}
        marks = {name: separator if holds[name] and (separator or name == "message") else " " for name in COLUMNS}
        if separator != " " and set(marks.values()) == {" "}:
            raise UserError(
                f"The separator {separator!r} is in no message and no phrase of {table.path}; leave it out."
            )
    messages, phrases = (_column(table, name, printed[name], marks[name]) for name in COLUMNS)
    if not (lengths := phrases.sequences.lengths).all():
        raise table.error(int(lengths.argmin()), "the phrase is empty; fill it in or remove the row.")
    return messages, phrases


def as_spelled(word: str, rows: CodedRows) -> str:
    """Returns `word` in the form that `rows` give it, such as 0.0 for 0."""
    return next((own for own in map(str, rows.sequences.symbols) if plain(own) == plain(word)), word)


def _separators(samples: dict[str, list[Any]], texts: dict[str, list[str]]) -> dict[str, str]:
    """A doubtful mark parts words only if the other column has several to a cell too. A decimal phrase is a number."""
    marks = {name: sure_separator(texts[name]) for name in COLUMNS}
    several = {name: any(_count(cell, marks[name]) > 1 for cell in samples[name]) for name in COLUMNS}
    doubts = {name: "" if several[name] else doubtful_separator(texts[name]) for name in COLUMNS}
    likely = {name: bool(doubts[name]) and recombines(texts[name], doubts[name]) for name in COLUMNS}
    likely["phrase"] &= not all(re.fullmatch(r"-?\d+(\.\d+)?", text) for text in texts["phrase"])
    for name, other in (COLUMNS, COLUMNS[::-1]):
        if likely[name] and (several[other] or likely[other]):
            marks[name] = doubts[name]
        elif doubts[name]:
            log.warning("note: each %s is one word, though most hold %r; --separator splits them.", name, doubts[name])
        if marks[name] != " ":
            log.warning("note: each %s is split at %r; --separator=' ' splits at spaces.", name, marks[name])
    return marks


def _is_printed(texts: list[str]) -> bool:
    """`[UNK]` is a word if it stands among other words."""
    found = [words for words in map(printed_sequence, texts) if words is not None]
    return bool(found) and (len(found) == len(texts) or any(len(words) > 1 for words in found))


def _count(cell: Any, mark: str) -> int:
    words = printed_sequence(cell) or split(cell, mark) if isinstance(cell, str) else cell
    return len(words) if isinstance(words, list) else 0


def _column(table: Table, name: str, printed: bool, mark: str) -> CodedRows:
    cells = table.columns[name]
    spaced = not printed and mark == " " and set(map(type, cells)) == {str}
    if spaced and not any(map("".join(cells).__contains__, "[(\0")):  # The usual file needs no checks.
        rows = CodedRows(encode_texts(cells, f"{name}s"))
    else:
        listed = [_words(table, name, row, cell, printed, mark) for row, cell in enumerate(cells)]
        rows = CodedRows(encode(listed, f"{name}s"))
    forms = respellings(map(str, rows.sequences.symbols))
    return CodedRows(encode((list(map(forms.get, row, row)) for row in rows), f"{name}s")) if forms else rows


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
