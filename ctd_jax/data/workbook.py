"""Reads one sheet of a spreadsheet as the CSV that it would be saved as."""

import csv
import io
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ctd_jax.data.spelling import column_name, folded
from ctd_jax.errors import UserError, extra

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
HEADER_ROWS = 200  # Within which a sheet's header is looked for.


def as_csv(
    path: Path, content: bytes, sheet: str = "", needed: Sequence[str] = (), named: Sequence[str] = ()
) -> tuple[bytes, list[str]]:
    """Converts one sheet to CSV. Rows keep their numbers, and a cell that is merged over several rows fills them all.

    Args:
        path: names the file in errors.
        content: the file's bytes.
        sheet: the sheet that `data.sheet` names.
        needed: the columns that the sheet must have, for a caller without `data.sheet`.
        named: the columns that the config names, which help to find the sheet.

    Returns:
        The CSV, and a note if other sheets were left out.
    """
    calamine = extra("python_calamine", "tables", f"Reading {path.name}")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {name: found for name in book.sheet_names if (found := book.get_sheet_by_name(name)).height}
        hidden = [entry.name for entry in book.sheets_metadata if entry.visible != calamine.SheetVisibleEnum.Visible]
    except calamine.CalamineError as error:
        raise UserError(f"{path} cannot be read ({error}); save it again as .xlsx or as CSV.") from error
    if not sheets:
        return b"", []
    if sheet:
        candidates = [name for name in sheets if folded(name) == folded(sheet)]
        if not candidates:
            raise UserError(f"data.sheet is {sheet!r}, but the sheets of {path} with data are {', '.join(sheets)}.")
    else:
        candidates = _with_the_table(sheets, hidden, needed or named)
    if len(candidates) > 1:
        cure = "save the one to read as a file by itself" + ("" if needed else ", or name it in a run's data.sheet")
        raise UserError(f"{path} has data in the sheets {', '.join(candidates)}; {cure}.")
    chosen = sheets.pop(candidates[0])
    notes = [f"Of {path.name}, the sheet {chosen.name} is read, and not {', '.join(sheets)}."] if sheets else []
    rows = chosen.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in chosen.merged_cell_ranges or ():
        for row in itertools.islice(rows, top + 1, bottom + 1):
            if left < len(row):
                row[left] = rows[top][left]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_text, row) for row in rows)
    return text.getvalue().encode(), notes


def _with_the_table(sheets: Mapping[str, "CalamineSheet"], hidden: Sequence[str], columns: Sequence[str]) -> list[str]:
    """Passes over sheets that are hidden, that have one row, or that lack the columns which another has."""
    names = [name for name in sheets if name not in hidden and sheets[name].height > 1] or list(sheets)
    return [name for name in names if _has_columns(sheets[name], columns)] or names


def _has_columns(sheet: "CalamineSheet", columns: Sequence[str]) -> bool:
    rows = sheet.to_python(nrows=HEADER_ROWS)
    return any(set(columns) <= {column_name(_text(cell)) for cell in row} for row in rows)


def _text(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else " ".join(str(cell).splitlines())
