"""Reads a spreadsheet's first sheet as the CSV that it would be saved as."""

import csv
import io
import itertools
import logging
from pathlib import Path

from ctd_jax.errors import UserError, extra

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def as_csv(path: Path, content: bytes) -> bytes:
    """Rows keep their numbers. A cell that is merged over several rows fills them all."""
    calamine = extra("python_calamine", "tables", f"Reading {path.name}")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        shown = (own.name for own in book.sheets_metadata if own.visible == calamine.SheetVisibleEnum.Visible)
        sheets = [sheet for sheet in map(book.get_sheet_by_name, shown) if sheet.height]
    except calamine.CalamineError as error:
        raise UserError(f"{path} cannot be read ({error}); save it again as .xlsx or as CSV.") from error
    if len(sheets) > 1:
        logging.getLogger(__name__).warning(
            "warning: %s has %d sheets, and only the first, %s, is read.", path, len(sheets), sheets[0].name
        )
    rows = sheets[0].to_python(skip_empty_area=False) if sheets else []
    for (top, left), (bottom, _) in (sheets[0].merged_cell_ranges if sheets else None) or ():
        for row in itertools.islice(rows, top + 1, bottom + 1):
            if left < len(row):
                row[left] = rows[top][left]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_text, row) for row in rows)
    return text.getvalue().encode()


def _text(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else " ".join(str(cell).splitlines())
