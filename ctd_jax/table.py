"""Reads a user's table: a spreadsheet, CSV or TSV as one saves it, or JSON objects. Every cell stays text."""

import collections
import csv
import functools
import io
import itertools
import json
import logging
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ctd_jax import workbook
from ctd_jax.errors import UserError
from ctd_jax.files import user_path

MAX_BYTES = 2 * 10**9
DELIMITERS = ",;\t|"
SAMPLE_ROWS, SAMPLE_CELLS = 200, 100_000  # From which the delimiter and the header are found.
PART_CELLS = 100_000
_NULL = " Write null where a value is unknown."

Row = tuple[int, list[Any]]
log = logging.getLogger(__name__)


class Table(NamedTuple):
    """`columns` has lower-case names, and no cells for a column that was not asked for. `lines` numbers the rows.

    A table that was joined from several files has each row's in `files`.
    """

    path: Path
    columns: dict[str, list[Any]]
    lines: list[int]
    files: Sequence[Path] = ()

    def place(self, row: int) -> str:
        if not self.files:
            return f"{self.path}, row {self.lines[row]}"
        return f"{self.files[row]}, row {self.lines[row]}" if self.lines[row] else str(self.files[row])

    def error(self, row: int, cause: str) -> UserError:
        return UserError(f"{self.place(row)}: {cause}")


def read_table(path: str | Path, needed: Sequence[str] = ()) -> Table:
    """The header is the first row that names all `needed` columns or, if none are, all the columns in use."""
    return list(read_in_parts(path, needed))[-1]


def read_in_parts(
    path: str | Path, needed: Sequence[str] = (), only: Sequence[str] = (), max_rows: int | None = None
) -> Iterator[Table]:
    """Yields one table again and again as it grows, so that a caller can refuse it early. The last is whole.

    With `only`, the cells of other columns are passed over.
    """
    path = user_path(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than {MAX_BYTES // 10**9} GB; take a sample of its rows.")
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}); give the path of a table.") from error
    if path.suffix.lower() in workbook.SUFFIXES:
        content = workbook.as_csv(path, content)
    table = Table(path, {name: [] for name in needed}, [])
    read = _json_objects if path.suffix.lower() in (".jsonl", ".ndjson", ".json") else _delimited
    try:
        yield from read(table, content, needed, needed or only, max_rows)
    except UnicodeDecodeError as error:
        line = content.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise UserError(f"{path}, row {line}: this is not UTF-8 text; save the table as CSV UTF-8.") from error
    if not table.lines:
        raise UserError(f"{path} has no rows of data.")
    yield table


@functools.lru_cache(4096)
def column_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split()).lower()


def _lines(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig")


def _check_rows(path: Path, rows: Iterable[Any], limit: int) -> None:
    if next(itertools.islice(rows, limit, None), None) is not None:
        raise UserError(f"{path} has more rows than the limit of {limit:,}; take a sample.")


def _json_objects(
    table: Table, content: bytes, needed: Sequence[str], only: Sequence[str], max_rows: int | None
) -> Iterator[Table]:
    """A key that is in use must be in every row. A number becomes text, and NaN becomes None."""
    if max_rows and content.count(b"\n") >= max_rows:
        _check_rows(table.path, (line for line in io.BytesIO(content) if line.startswith(b"{")), max_rows)
    cells = 0
    for number, record in _records(table.path, content):
        new = [] if needed or record.keys() <= table.columns.keys() else [n for n in record if n not in table.columns]
        for name, values in table.columns.items():
            if name in only or not only:
                if name not in record:
                    raise UserError(f"{table.path}, row {number}: there is no {name!r}." + _NULL * (not needed))
                values.append(sys.intern(cell) if isinstance(cell := record[name], str) else cell)
        for name in new:
            if table.lines and (name in only or not only):
                raise table.error(0, f"there is no {name!r}, which row {number} has.{_NULL}")
            table.columns[name] = [record[name]] if name in only or not only else []
        table.lines.append(number)
        if (cells := cells + len(record)) >= PART_CELLS:
            cells = 0
            yield table


def _records(path: Path, content: bytes) -> Iterator[tuple[int, dict[str, Any]]]:
    """Takes an object on each line, or one array of them."""

    def named(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = {column_name(key): value for key, value in pairs}
        if len(record) < len(pairs):
            raise KeyError(collections.Counter(column_name(key) for key, _ in pairs).most_common(1)[0][0])
        return record

    numbers: dict[str, Any] = {"parse_int": str, "parse_float": lambda text: repr(float(text))}
    decoder = json.JSONDecoder(**numbers, parse_constant=lambda _: None, object_pairs_hook=named)
    is_array = content[:1000].decode("utf-8-sig", "ignore").lstrip().startswith("[")
    count = 0
    for number, text in enumerate([_lines(content).read()] if is_array else _lines(content), 1):
        try:
            parsed = decoder.decode(text) if text.strip() else ()
        except KeyError as error:
            raise UserError(f"{path}, row {number}: two keys are named {error}; rename one.") from error
        except (ValueError, RecursionError) as error:
            number, parsed = getattr(error, "lineno", 1) if is_array else number, None
        for record in parsed if is_array and isinstance(parsed, list) else () if parsed == () else [parsed]:
            if not isinstance(record, dict):
                raise UserError(
                    f"{path}, row {number}: each line must be one JSON object, or the file an array of them."
                )
            count += 1
            yield count if is_array else number, record


def _delimited(
    table: Table, content: bytes, needed: Sequence[str], only: Sequence[str], max_rows: int | None
) -> Iterator[Table]:
    path = table.path
    samples = {mark: _sample(_rows(path, content, mark, strict=False)) for mark in DELIMITERS}
    delimiter = max(DELIMITERS, key=lambda mark: _fit(samples[mark], needed))
    start, names = _header(path, samples[delimiter], needed)
    if max_rows and content.count(b"\n") >= max_rows:
        _check_rows(path, _row_starts(content, start), max_rows)
    named = {name: place for place, name in enumerate(names) if name and (name in needed or not needed)}
    table.columns.update({name: [] for name in named})
    kept = {name: place for name, place in named.items() if name in only or not only}
    numbered = {name for number, name in enumerate(named) if name == str(number)}  # As pandas names bare columns.
    width, first = max(place for place, name in enumerate(names) if name) + 1, min(named.values(), default=0)

    def data() -> Iterator[Row]:
        for line, cells in itertools.dropwhile(lambda row: row[0] <= start, _rows(path, content, delimiter, True)):
            if len(cells) < width or any(cells[width:]):
                raise UserError(
                    f"{path}, row {line}: it has {len(cells)} cells, and the header in row {start} has {width}. "
                    f"Remove a row that is not data, and put quotes around a cell that holds {delimiter!r}."
                )
            again = cells[first].lower() == names[first] and list(map(column_name, cells[:width])) == names[:width]
            if not again or len(numbered) == len(named):  # The header comes again where files were joined.
                yield line, cells
            elif len(named) == 1:
                log.warning("warning: %s, row %d is the header again, and is left out.", path, line)

    rows = data()
    while True:
        part: list[str] = []  # One list of cells: a list for each row would keep the garbage collector busy.
        for line, cells in itertools.islice(rows, max(5, PART_CELLS // width)):
            table.lines.append(line)
            part += cells[:width]
        if not part:
            break
        for name, place in kept.items():  # Equal cells of a part are kept once.
            table.columns[name].extend(map(dict[str, str]().setdefault, column := part[place::width], column))
        yield table
    if not only:
        _check_header(table, start, numbered)


def _check_header(table: Table, line: int, numbered: set[str]) -> None:
    """A first row whose cells come again below it is probably an object, and the table has no header."""
    recurring = [name for name, values in table.columns.items() if name in map(column_name, set(values))]
    telling = [name for name in recurring if name not in numbered]
    if 2 * len(telling) > len(table.columns) - len(numbered) or any(map(_is_picture, table.columns)):
        name = next(iter(telling or table.columns))
        raise UserError(f"{table.path}, row {line}: {name!r} is also a value; give every column a name above it.")
    if recurring:
        log.warning(
            "warning: %s, row %d is read as the header, though %r is also a value. If it is an object, add a header.",
            *(table.path, line, recurring[0]),
        )


def _is_picture(name: str) -> bool:
    return name.endswith((".png", ".jpg", ".jpeg"))


def _rows(path: Path, content: bytes, delimiter: str, strict: bool) -> Iterator[Row]:
    """Yields each row that is not blank, with the line on which it starts."""
    reader = csv.reader(_lines(content), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(cells := list(map(str.strip, cells))):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise UserError(f"{path}, row {line}: its quotes do not pair up ({error}).") from error


def _row_starts(content: bytes, header: int) -> Iterator[bytes]:
    """Yields the lines below the header that begin a row with something in it. It is quick, since it splits none."""
    blank, quoted, lines = f"{DELIMITERS} \r\n".encode(), False, itertools.islice(io.BytesIO(content), header, None)
    for line in lines:
        if not quoted and line.lstrip(blank):
            yield line
        if b'"' in line:
            quoted ^= line.count(b'"') % 2 == 1


def _sample(rows: Iterator[Row]) -> list[Row]:
    taken, cells = [], 0
    for row in itertools.islice(rows, SAMPLE_ROWS):
        taken.append(row)
        if (cells := cells + len(row[1])) >= SAMPLE_CELLS and len(taken) >= 5:
            break
    return taken


def _fit(rows: list[Row], needed: Sequence[str]) -> tuple[bool, int, int]:
    """Ranks a delimiter by whether it shows the needed names, then by how many rows it splits alike."""
    named = not needed or any(set(needed) <= set(map(column_name, cells)) for _, cells in rows)
    widths = collections.Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return (named, *max(((count, width) for width, count in widths.items()), default=(0, 0)))


def _header(path: Path, rows: list[Row], needed: Sequence[str]) -> Row:
    """Passes over titles and notes. The first column may lack a name, as an index does, and is then left out."""
    filled = collections.Counter(place for _, cells in rows for place, cell in enumerate(cells) if cell)
    in_use = [place for place, count in filled.items() if 2 * count >= len(rows) and place > 0]
    in_use = in_use or [place for place, count in filled.items() if count > 1 and place > 0]  # Most cells are empty.
    width = max(len(cells) for _, cells in rows[len(rows) // 2 :]) if rows else 0
    for line, cells in rows:
        names = list(map(column_name, cells))
        spans = all(place < len(names) and names[place] for place in in_use) and not any(names[width:])
        if set(needed) <= set(names) if needed else spans:
            counts = collections.Counter(name for name in names if name and (name in needed or not needed))
            if twice := [name for name, count in counts.items() if count > 1]:
                raise UserError(f"{path}, row {line}: two columns are named {twice[0]!r}; rename one.")
            return line, names
    raise UserError(f"{path} has no header; it needs a row that names {' and '.join(needed) or 'its columns'}.")
