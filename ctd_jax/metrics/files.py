"""Reads messages and phrases from a table of any system, or from one of our transcripts."""

import json
import sys
from pathlib import Path
from typing import Any

from ctd_jax.table import Table, read_table


def read_corpus(path: str | Path) -> tuple[list[list[str]], list[list[str]]]:
    """Returns the columns `message` and `phrase`. A cell holds words between spaces, or is a JSON list of them."""
    table = read_table(path, needed=("message", "phrase"))
    messages, phrases = (
        [_words(table, name, row, cell) for row, cell in enumerate(table.columns[name])]
        for name in ("message", "phrase")
    )
    if [] in phrases:
        raise table.error(phrases.index([]), "the phrase is empty; fill it in or remove the row.")
    return messages, phrases


def _words(table: Table, name: str, row: int, cell: Any) -> list[str]:
    if isinstance(cell, str):
        if cell.startswith("[") and cell.endswith("]") and ", " in cell:
            raise table.error(row, f"the {name} is a printed list; write its words with only spaces between them.")
        return list(map(sys.intern, cell.split()))
    if not isinstance(cell, list) or any(isinstance(word, list | dict) for word in cell):
        raise table.error(row, f"the {name} is {json.dumps(cell)[:40]}; give text or a list of words.")
    return [sys.intern(word if isinstance(word, str) else json.dumps(word)) for word in cell]
