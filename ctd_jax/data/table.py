"""Reads a user's table: a spreadsheet, CSV or TSV as one saves it, or JSON objects. Every cell stays text."""

import collections
import io
import itertools
import json
import logging
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ctd_jax.data import delimited, workbook
from ctd_jax.data.delimited import Row
from ctd_jax.data.spelling import column_name
from ctd_jax.errors import UserError
from ctd_jax.files import user_path

Cell: TypeAlias = Any  # Text, a bool, None where it is missing, or a list or dict of those. An input may be a picture.
MAX_BYTES = 2 * 10**9
PART_CELLS = 100_000
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_NULL = " Write null where a value is unknown."


class Selection(NamedTuple):
    """What to read of a table.

    Attributes:
        needed: the columns that the header must name. No others are read.
        only: the columns whose cells are read, if not all.
        also: tells by its first cell whether a column is read though `only` lacks it.
        named: the columns that the user spoke of. They help to find the header and the sheet.
        sheet: the name of a spreadsheet's sheet.
        max_rows: a longer table is refused.
        header: the names of the columns, unless the first row has them, or has all those of `named`.
    """

    needed: Sequence[str] = ()
    only: Sequence[str] = ()
    also: Callable[[Cell], bool] | None = None
    named: Sequence[str] = ()
    sheet: str = ""
    max_rows: int | None = None
    header: Sequence[str] = ()

    def takes(self, name: str, first_cell: Cell) -> bool:
        if self.needed:
            return name in self.needed
        return not self.only or name in self.only or bool(self.also and self.also(first_cell))


EVERYTHING = Selection()


class Table(NamedTuple):
    """A table, column by column.

    Attributes:
        path: where it came from.
        columns: the cells of each column, by its lower-case name. A column that was not asked for has none.
        lines: each row's line in its file.
        files: each row's file, if the table was joined from several.
        classes: the columns that the file itself declares to hold classes.
        notes: how the file was interpreted, for the user.
    """

    path: Path
    columns: dict[str, list[Cell]]
    lines: list[int]
    files: Sequence[Path] = ()
    classes: Collection[str] = ()
    notes: Sequence[str] = ()

    def place(self, row: int) -> str:
        if not self.files:
            return f"{self.path}, row {self.lines[row]}"
        return f"{self.files[row]}, row {self.lines[row]}" if self.lines[row] else str(self.files[row])

    def without(self, rows: Collection[int]) -> "Table":
        """Returns the table without some rows."""
        kept = [row for row in range(len(self.lines)) if row not in rows]

        def rest(cells: Any) -> Any:
            return cells[kept] if isinstance(cells, np.ndarray) else cells and [cells[row] for row in kept]

        columns = {name: rest(cells) for name, cells in self.columns.items()}
        return self._replace(columns=columns, lines=rest(self.lines), files=rest(self.files))

    def error(self, row: int, cause: str) -> UserError:
        return UserError(f"{self.place(row)}: {cause}")


def read_table(path: str | Path, needed: Sequence[str] = ()) -> Table:
    """Reads a whole table.

    Args:
        path: a spreadsheet, or a CSV, TSV or JSON file.
        needed: the columns to read. The header is the first row that names them all. By default every named column is
            read.

    Returns:
        The table, with every cell as text.
    """
    *_, table = read_in_parts(path, Selection(needed))
    for note in table.notes:
        logging.getLogger(__name__).warning("note: %s", note)
    named = {name: cells for name, cells in table.columns.items() if name in needed or not delimited.is_unnamed(name)}
    return table._replace(columns=named)


def read_in_parts(path: str | Path, selection: Selection = EVERYTHING) -> Iterator[Table]:
    """Reads a table a part at a time, so that a caller can refuse it early.

    Args:
        path: a spreadsheet, or a CSV, TSV or JSON file.
        selection: what to read of it.

    Yields:
        The same table again and again, as it grows. The last time it is whole.
    """
    path = user_path(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than {MAX_BYTES // 10**9} GB; take a sample of its rows.")
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}); give the path of a table.") from error
    notes: list[str] = []
    if path.suffix.lower() in workbook.SUFFIXES:
        content, notes = workbook.as_csv(path, content, selection.sheet, selection.needed, selection.named)
    table = Table(path, {name: [] for name in selection.needed}, [], notes=notes)
    read = _json_objects if path.suffix.lower() in JSON_SUFFIXES else _delimited
    try:
        yield from read(table, content, selection)
    except UnicodeDecodeError as error:
        line = content.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise UserError(f"{path}, row {line}: this is not UTF-8 text; save the table as CSV UTF-8.") from error
    if not table.lines:
        raise UserError(f"{path} has no rows of data.")
    yield table


def _check_rows(path: Path, rows: Iterable[object], limit: int) -> None:
    if next(itertools.islice(rows, limit, None), None) is not None:
        raise UserError(f"{path} has more rows than the limit of {limit:,}; take a sample.")


def _json_objects(table: Table, content: bytes, selection: Selection) -> Iterator[Table]:
    """A key that is in use must be in every row. A number becomes text, and NaN becomes None."""
    if selection.max_rows and content.count(b"\n") >= selection.max_rows:
        _check_rows(table.path, (line for line in io.BytesIO(content) if line.startswith(b"{")), selection.max_rows)
    cells, kept = 0, list(selection.needed)
    for number, record in _records(table.path, content):
        if absent := [name for name in kept if name not in record]:
            cure = "" if selection.needed else _NULL
            raise UserError(f"{table.path}, row {number}: there is no {absent[0]!r}.{cure}")
        if not (selection.needed or record.keys() <= table.columns.keys()):
            for name in [name for name in record if name not in table.columns]:
                table.columns[name] = []
                if selection.takes(name, record[name]):
                    if table.lines:
                        raise table.error(0, f"there is no {name!r}, which row {number} has.{_NULL}")
                    kept.append(name)
        for name in kept:
            table.columns[name].append(sys.intern(cell) if isinstance(cell := record[name], str) else cell)
        table.lines.append(number)
        if (cells := cells + len(record)) >= PART_CELLS:
            cells = 0
            yield table


def _records(path: Path, content: bytes) -> Iterator[tuple[int, dict[str, Cell]]]:
    """Takes an object on each line, or one array of them."""

    def named(pairs: list[tuple[str, Cell]]) -> dict[str, Cell]:
        record = {column_name(key): value for key, value in pairs}
        if len(record) < len(pairs):
            raise KeyError(collections.Counter(column_name(key) for key, _ in pairs).most_common(1)[0][0])
        return record

    decoder = json.JSONDecoder(
        parse_int=str,
        parse_float=lambda text: repr(float(text)),
        parse_constant=lambda _: None,
        object_pairs_hook=named,
    )
    is_array = content[:1000].decode("utf-8-sig", "ignore").lstrip().startswith("[")
    count, lines = 0, delimited.lines_of(content)
    for number, text in enumerate([lines.read()] if is_array else lines, 1):
        if not text.strip():
            continue
        try:
            parsed = decoder.decode(text)
        except KeyError as error:
            raise UserError(f"{path}, row {number}: two keys are named {error}; rename one.") from error
        except (ValueError, RecursionError) as error:
            number, parsed = getattr(error, "lineno", 1) if is_array else number, None
        for record in parsed if is_array and isinstance(parsed, list) else [parsed]:
            if not isinstance(record, dict):
                raise UserError(
                    f"{path}, row {number}: each line must be one JSON object, or the file an array of them."
                )
            count += 1
            yield count if is_array else number, record


def _delimited(table: Table, content: bytes, selection: Selection) -> Iterator[Table]:
    path = table.path
    delimiter, start, header = delimited.find_layout(path, content, selection.needed, selection.named, selection.header)
    if selection.max_rows and content.count(b"\n") >= selection.max_rows:
        _check_rows(path, delimited.row_starts(content, start), selection.max_rows)
    width = max(place for place, name in enumerate(header) if name) + 1
    header = header[:width]
    names = [name or delimited.unnamed(place) for place, name in enumerate(header)]
    places = {name: place for place, name in enumerate(names) if name in selection.needed or not selection.needed}
    table.columns.update({name: [] for name in places})
    titles = list(filter(None, header))
    has_distinctive_header = len(titles) > 1 and not delimited.are_numbered(titles)

    def data() -> Iterator[Row]:
        for line, cells in delimited.rows_of(path, content, delimiter, strict=True):
            if line <= start:
                continue
            if len(cells) < width or any(cells[width:]):
                origin = f"the header in row {start}" if start else "data.columns"
                raise UserError(
                    f"{path}, row {line}: it has {len(cells)} cells, and {origin} has {width}. "
                    f"Remove a row that is not data, and put quotes around a cell that holds {delimiter!r}."
                )
            repeats_header = cells[width - 1].lower() == header[-1] and list(map(column_name, cells[:width])) == header
            if not (repeats_header and has_distinctive_header):  # The header comes again where files were joined.
                yield line, cells

    rows, kept = data(), None
    while True:
        part: list[str] = []  # One list of cells: a list for each row would keep the garbage collector busy.
        for line, cells in itertools.islice(rows, max(5, PART_CELLS // width)):
            table.lines.append(line)
            part += cells[:width]
        if not part:
            break
        if kept is None:
            kept = {name: place for name, place in places.items() if selection.takes(name, part[place])}
        for name, place in kept.items():  # Equal cells of a part are kept once.
            table.columns[name].extend(map(dict[str, str]().setdefault, column := part[place::width], column))
        yield table
    if start and table.lines and not (selection.needed or selection.only or set(selection.named) & set(titles)):
        delimited.check_header(path, start, {name: table.columns[name] for name in titles})
