"""Finds the delimiter and the header of a table that is plain text, and cuts it into rows."""

import collections
import csv
import io
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ctd_jax.data.media import medium_of_path
from ctd_jax.data.spelling import column_name
from ctd_jax.errors import UserError

DELIMITERS = ",;\t|"
SPACES, NO_DELIMITER = " ", "\x1f"
SAMPLE_ROWS, SAMPLE_CELLS = 200, 100_000  # From which the delimiter and the header are found.
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)

Row = tuple[int, list[str]]  # The line on which it starts, and its cells.


class Layout(NamedTuple):
    """`names` are those in the header, which starts on `line`. A column without one has an empty text."""

    delimiter: str
    line: int
    names: list[str]


def unnamed(place: int) -> str:
    """Returns what to call a column that has no name. It is what pandas calls it."""
    return f"unnamed: {place}"


def is_unnamed(name: str) -> bool:
    return name.startswith("unnamed: ")


def are_numbered(names: Sequence[str]) -> bool:
    """Tells whether columns are named 0, 1, 2, as pandas names bare ones."""
    return all(name == str(number) for number, name in enumerate(names))


def lines_of(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig")


def rows_of(path: Path, content: bytes, delimiter: str, strict: bool) -> Iterator[Row]:
    """Yields each row that is not blank."""
    lines = map(str.strip, lines_of(content)) if delimiter == SPACES else lines_of(content)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(cells := list(map(str.strip, cells))):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise UserError(f"{path}, row {line}: its quotes do not pair up ({error}).") from error


def row_starts(content: bytes, header: int) -> Iterator[bytes]:
    """Yields the first line of each non-blank row below the header. It is quick, since it splits no cells."""
    blank, quoted, lines = f"{DELIMITERS} \r\n".encode(), False, itertools.islice(io.BytesIO(content), header, None)
    for line in lines:
        if not quoted and line.lstrip(blank):
            yield line
        if b'"' in line:
            quoted ^= line.count(b'"') % 2 == 1


def find_layout(
    path: Path, content: bytes, needed: Sequence[str], named: Sequence[str], given: Sequence[str] = ()
) -> Layout:
    """Infers a table's delimiter and header from its first rows.

    Args:
        path: names the file in errors.
        content: the file's bytes.
        needed: the columns that the header must name.
        named: other columns that the user expects, which help to find the header.
        given: the names for a table with no header.

    Returns:
        The delimiter, and the header's line and names. The line is 0 if there is no header.
    """
    samples = {mark: _sample(rows_of(path, content, mark, strict=False)) for mark in DELIMITERS}
    marks = DELIMITERS[::-1] if given else DELIMITERS  # With no header to break a tie, commas may be decimal ones.
    delimiter = max(marks, key=lambda mark: _delimiter_score(samples[mark], needed))
    rows = samples[delimiter]
    if all(len(cells) == 1 for _, cells in rows):
        spaced = _sample(rows_of(path, content, SPACES, strict=False))
        if _are_aligned(spaced, path) and column_name(rows[0][1][0]) not in named:
            delimiter, rows = SPACES, spaced
    if given and rows:
        first = set(map(column_name, rows[0][1]))
        if not (first >= set(given) or (named and first >= set(named))):
            return Layout(delimiter, 0, list(given))
    if not needed and delimiter != SPACES and (header := _header_of_lists(rows, named)):
        return Layout(NO_DELIMITER, *header)
    line, names = _header(path, _with_row_names(rows, delimiter), needed)
    counts = collections.Counter(name for name in names if name and (name in needed or not needed))
    if twice := [name for name, count in counts.items() if count > 1]:
        raise UserError(f"{path}, row {line}: two columns are named {twice[0]!r}; rename one.")
    return Layout(delimiter, line, names)


def check_header(path: Path, line: int, columns: Mapping[str, Sequence[str]]) -> None:
    """Refuses a first row that is more like the rows below it than like their names."""
    if are_numbered(list(columns)):
        return
    like_values, like_names = [], []
    for name, cells in columns.items():
        values = set(cells) - {""}
        if medium_of_path(name) or name in map(column_name, values):
            like_values.append(name)
        elif _NUMBER.fullmatch(name):
            if not name.isdecimal():
                like_values.append(name)
        elif len(values) < len(cells) or all(map(_NUMBER.fullmatch, values)):  # A column of ids tells nothing.
            like_names.append(name)
    words = [name for name in like_values if not _NUMBER.fullmatch(name)]
    if any(map(medium_of_path, words)) or len(words) > len(like_names) or (like_values and not like_names):
        raise UserError(
            f"{path}, row {line}: {(words or like_values)[0]!r} is also a value, or looks like one; give every column "
            "a name above it, or in data.columns. If that row is the header, name the columns to read in "
            "data.attributes."
        )


def _sample(rows: Iterator[Row]) -> list[Row]:
    taken, cells = [], 0
    for row in itertools.islice(rows, SAMPLE_ROWS):
        taken.append(row)
        if (cells := cells + len(row[1])) >= SAMPLE_CELLS and len(taken) >= 5:
            break
    return taken


def _delimiter_score(rows: list[Row], needed: Sequence[str]) -> tuple[bool, int, int]:
    """Ranks a delimiter by whether it shows the needed names, then by how many rows it splits alike."""
    named = not needed or any(set(needed) <= set(map(column_name, cells)) for _, cells in rows)
    widths = collections.Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return (named, *max(((count, width) for width, count in widths.items()), default=(0, 0)))


def _without_count(rows: list[Row]) -> list[Row]:
    """CelebA's files begin with their number of rows."""
    if rows and rows[0][1][0].isdecimal() and not any(rows[0][1][1:]):
        return rows[1:]
    return rows


def _are_aligned(rows: list[Row], path: Path) -> bool:
    """Tells columns between spaces from one column of several words. In a .csv file, two words are not enough."""
    widths = [len(cells) for _, cells in _without_count(rows)]
    if len(widths) < 2 or widths[0] < (3 if path.suffix.lower() in (".csv", ".tsv") else 2):
        return False
    usual, count = collections.Counter(widths[1:]).most_common(1)[0]
    return usual - widths[0] in (0, 1) and count >= 0.8 * len(widths[1:])


def _with_row_names(rows: list[Row], delimiter: str) -> list[Row]:
    """In CelebA's files and in R's, the header has no cell above the rows' names. This gives it an empty one."""
    body = _without_count(rows)
    if len(body) < 2:
        return rows
    (line, names), (_, first) = body[:2]
    is_short = len(names) > 1 and all(names) and len(first) == len(names) + 1 and first[-1]
    if is_short and (delimiter == SPACES or first[0] == "1" or medium_of_path(first[0])):
        return [(line, ["", *names]), *body[1:]]
    return rows


def _header_of_lists(rows: list[Row], named: Sequence[str]) -> Row | None:
    """Finds the header of a table whose one column holds lists, so that what splits its rows is no delimiter."""
    above = list(itertools.takewhile(lambda row: len(row[1]) == 1, rows))
    below = [cells for _, cells in rows[len(above) :]]
    if not above or not below:
        return None
    parts = {column_name(cell) for cells in below if len(cells) > 1 for cell in cells}
    for line, cells in above:
        if (name := column_name(cells[0])) in named and name not in parts:
            return line, [name]
    alone = {column_name(cells[0]) for _, cells in rows[1:] if len(cells) == 1}
    if len(alone & parts) > 1:
        return above[0][0], [column_name(above[0][1][0])]
    return None


def _header(path: Path, rows: list[Row], needed: Sequence[str]) -> Row:
    """Finds the header, skipping titles and notes. The first column may lack a name, as an index does."""
    filled = collections.Counter(place for _, cells in rows for place, cell in enumerate(cells) if cell)
    in_use = [place for place, count in filled.items() if 2 * count >= len(rows) and place > 0]
    in_use = in_use or [place for place, count in filled.items() if count > 1 and place > 0]  # Most cells are empty.
    width = max(len(cells) for _, cells in rows[len(rows) // 2 :]) if rows else 0
    for line, cells in rows:
        names = list(map(column_name, cells))
        spans = all(place < len(names) and names[place] for place in in_use) and not any(names[width:])
        if set(needed) <= set(names) if needed else spans:
            return line, names
    raise UserError(f"{path} has no header; it needs a row that names {' and '.join(needed) or 'its columns'}.")
