"""Reads a user's table: CSV or TSV as a spreadsheet saves it, or JSON Lines. Every cell stays text."""

import collections
import csv
import io
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ctd_jax.errors import UserError

MAX_BYTES = 2 * 10**9
DELIMITERS = ",;\t|"
SAMPLE_ROWS = 200

Row = tuple[int, list[str]]


class Table(NamedTuple):
    """`columns` has lower-case names. `lines` gives each row's line in the file."""

    path: Path
    columns: dict[str, list[Any]]
    lines: list[int]

    def error(self, row: int, cause: str) -> UserError:
        return UserError(f"{self.path}, row {self.lines[row]}: {cause}")


def read_table(path: str | Path, needed: Sequence[str] = ()) -> Table:
    """The header is the first row that names all `needed` columns or, if none are, all the columns in use."""
    path = Path(path).expanduser()
    text = _read_text(path)
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json")
    table = _json_lines(path, text, needed) if is_json else _delimited(path, text, needed)
    if not table.lines:
        raise UserError(f"{path} has no rows of data.")
    return table


def column_name(text: str) -> str:
    return " ".join(text.split()).lower()


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than {MAX_BYTES // 10**9} GB; take a sample of its rows.")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}); give the path of a table.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, row {line}: this is not UTF-8 text; save the table as CSV UTF-8.") from error


def _json_lines(path: Path, text: str, needed: Sequence[str]) -> Table:
    table = Table(path, {name: [] for name in needed}, [])
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = {column_name(key): value for key, value in json.loads(line, parse_int=str).items()}
        except (ValueError, AttributeError, RecursionError) as error:
            raise UserError(f"{path}, row {number}: each line must be one JSON object.") from error
        if not table.columns:
            table.columns.update({name: [] for name in record})
        for name, values in table.columns.items():
            if name not in record:
                raise UserError(f"{path}, row {number}: there is no {name!r}.")
            values.append(record[name])
        table.lines.append(number)
    return table


def _delimited(path: Path, text: str, needed: Sequence[str]) -> Table:
    samples = {mark: list(itertools.islice(_rows(path, text, mark, strict=False), SAMPLE_ROWS)) for mark in DELIMITERS}
    delimiter = max(DELIMITERS, key=lambda mark: _fit(samples[mark], needed))
    start, names = _header(path, samples[delimiter], needed)
    kept = {name: place for place, name in enumerate(names) if name and (name in needed or not needed)}
    table = Table(path, {name: [] for name in kept}, [])
    width, first = max(place for place, name in enumerate(names) if name) + 1, min(kept.values(), default=0)
    for line, cells in itertools.dropwhile(lambda row: row[0] <= start, _rows(path, text, delimiter, strict=True)):
        if len(cells) < width or any(cells[width:]):
            raise UserError(
                f"{path}, row {line}: it has {len(cells)} cells, and the header in row {start} has {width}. "
                f"Remove a row that is not data, and put quotes around a cell that holds {delimiter!r}."
            )
        if column_name(cells[first]) == names[first] and list(map(column_name, cells[:width])) == names[:width]:
            continue  # The header again, as where files were joined.
        table.lines.append(line)
        for name, place in kept.items():
            table.columns[name].append(cells[place])
    recurring = [name for name, values in table.columns.items() if not needed and name in map(column_name, set(values))]
    if recurring and 2 * len(recurring) >= len(kept):
        raise UserError(f"{path}, row {start}: {recurring[0]!r} is also a value; give every column a name above it.")
    return table


def _rows(path: Path, text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    """Yields each row that is not blank, with the line on which it starts."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise UserError(f"{path}, row {line}: its quotes do not pair up ({error}).") from error


def _fit(rows: list[Row], needed: Sequence[str]) -> tuple[bool, int, int]:
    """Ranks a delimiter by whether it shows the needed names, then by how many rows it splits alike."""
    named = any(set(needed) <= set(map(column_name, cells)) for _, cells in rows)
    widths = collections.Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return (named, *max(((count, width) for width, count in widths.items()), default=(0, 0)))


def _header(path: Path, rows: list[Row], needed: Sequence[str]) -> Row:
    """Passes over titles and notes. The first column may lack a name, as an index does, and is then left out."""
    filled = collections.Counter(place for _, cells in rows for place, cell in enumerate(cells) if cell)
    in_use = [place for place, count in filled.items() if 2 * count >= len(rows) and place > 0]
    width = max(len(cells) for _, cells in rows[len(rows) // 2 :]) if rows else 0
    for line, cells in rows:
        names = list(map(column_name, cells))
        spans = all(place < len(names) and names[place] for place in in_use) and not any(names[width:])
        if set(needed) <= set(names) if needed else spans:
            if twice := [name for name in names if name and names.count(name) > 1 and (name in needed or not needed)]:
                raise UserError(f"{path}, row {line}: two columns are named {twice[0]!r}; rename one.")
            return line, names
    raise UserError(f"{path} has no header; it needs a row that names {' and '.join(needed) or 'its columns'}.")
