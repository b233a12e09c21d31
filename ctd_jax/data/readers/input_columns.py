"""Reads the one column that the agents see: pictures, or vectors of features."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ctd_jax.data.readers.collection import Pictures
from ctd_jax.data.readers.columns import IN_MEMORY
from ctd_jax.data.readers.measurements import clip_outliers
from ctd_jax.data.spelling import plain
from ctd_jax.data.table import Cell, Table
from ctd_jax.errors import UserError
from ctd_jax.files import user_path


def read_inputs(
    table: Table, name: str, rows: np.ndarray, base: Path, side: int, is_certain: bool
) -> tuple[Callable[[], np.ndarray], list[str]]:
    """Prepares to read the column of pictures or features.

    Args:
        table: the objects.
        name: their column of inputs.
        rows: the objects that are kept, in order.
        base: the folder that paths start from.
        side: the size to which pictures are scaled.
        is_certain: whether the column is the input by its name, and not only by the look of its cells.

    Returns:
        A function that reads the inputs, and notes on them.
    """
    cells: Sequence[Cell] | np.ndarray = table.columns[name]
    if len(rows) < len(cells):
        cells = cells[rows] if isinstance(cells, np.ndarray) else [cells[row] for row in rows]
    if name == "features" and isinstance(cells, np.ndarray):
        return _features(table, cells, rows)
    names, notes = [f"{name}[{row}]" for row in rows], []
    if not isinstance(cells, np.ndarray) or cells.ndim == 1:
        cells = [(cell.get("bytes") or cell.get("path")) if isinstance(cell, dict) else cell for cell in cells]
        if not is_certain and isinstance(cells[0], str):
            folder = _folder_of_pictures(table, name, base, _path(cells[0]))
            if folder != base:
                notes.append(f"The pictures are found in {folder}.")
            base = folder
        for place, cell in enumerate(cells):
            if cell is None or (isinstance(cell, str) and not plain(cell)):
                raise table.error(rows[place], f"{name} is empty; give every object a picture, or remove the row.")
            if isinstance(cell, str | Path):
                names[place], cells[place] = str(cell).strip(), base / _path(cell)

    def locate_error(place: int, error: UserError) -> UserError:
        if table.files and not table.lines[rows[place]]:
            return error
        origin = "the working folder" if table.path == IN_MEMORY else "the table"
        advice = f" Paths are relative to {origin}." if isinstance(error.__cause__, FileNotFoundError) else ""
        return table.error(rows[place], f"{error}{advice}")

    return Pictures(cells, names, side, locate_error), notes


def _path(cell: str | Path) -> Path:
    return user_path(str(cell).strip().replace("\\", "/"))


def _folder_of_pictures(table: Table, name: str, base: Path, first: Path) -> Path:
    """The pictures may lie in one folder beside the table, as CelebA's do."""
    if (base / first).is_file():
        return base
    found = [] if table.path == IN_MEMORY else [folder for folder in base.iterdir() if (folder / first).is_file()]
    if len(found) == 1:
        return found[0]
    raise table.error(
        0,
        f"{name!r} looks like pictures, but there is no {base / first}. Mend the paths, or give "
        "data.image_column=none to learn from the attributes alone.",
    )


def _features(table: Table, cells: np.ndarray, rows: np.ndarray) -> tuple[Callable[[], np.ndarray], list[str]]:
    refusal = UserError(f"features in {table.path} must hold finite numbers, within the range of float32.")
    if cells.dtype.kind not in "biuf" or not cells.size:
        raise refusal
    with np.errstate(over="ignore"):
        features = cells.reshape(len(cells), -1).astype(np.float32, copy=False)
    if not np.isfinite(features).all():
        raise refusal
    clipped, outliers = clip_outliers(features)
    if not outliers:
        return features.view, []
    row, column = outliers[0]
    note = (
        f"{len(outliers):,} cells of features lie far beyond the rest of their columns, and are clipped to them, "
        f"first {features[row, column]:g} at [{rows[row]}, {column}]."
    )
    return clipped.view, [note]
