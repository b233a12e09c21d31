"""Reads the one column that the agents see: pictures, sounds, texts, or vectors of features."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ctd_jax.data.media import NONE, SOUNDS, TEXTS, Medium
from ctd_jax.data.readers.cells import text_of
from ctd_jax.data.readers.collection import Pictures
from ctd_jax.data.readers.columns import IN_MEMORY
from ctd_jax.data.readers.measurements import clip_outliers
from ctd_jax.data.readers.sounds import Sounds
from ctd_jax.data.readers.texts import Texts
from ctd_jax.data.spelling import column_name, plain
from ctd_jax.data.table import Cell, Table
from ctd_jax.errors import UserError
from ctd_jax.files import user_path
from ctd_jax.settings import DataSettings

Media: TypeAlias = Pictures | Sounds | Texts
Inputs: TypeAlias = Media | Callable[[], np.ndarray]  # The function returns a vector for each object.


def read_inputs(
    table: Table, name: str, medium: Medium | None, rows: np.ndarray, base: Path, data: DataSettings
) -> tuple[Inputs, list[str]]:
    """Prepares to read the column of inputs.

    Args:
        table: the objects.
        name: their column of inputs.
        medium: what it holds, or None for vectors.
        rows: the objects that are kept, in order.
        base: the folder that paths start from.
        data: the config's `data` section.

    Returns:
        The inputs, which are not decoded yet, and notes on them.
    """
    cells: Sequence[Cell] | np.ndarray = table.columns[name]
    if len(rows) < len(cells):
        cells = cells[rows] if isinstance(cells, np.ndarray) else [cells[row] for row in rows]
    if medium is None:
        return _features(table, np.asarray(cells), rows)
    if medium == TEXTS:
        return read_texts(table, name, rows), []
    is_certain, notes = name in ("image", column_name(getattr(data, medium.key))), []
    if not is_certain and isinstance(cells[0], str):
        folder = folder_of_files(table, name, medium, base)
        if folder != base:
            notes.append(f"The {medium.plural} are found in {folder}.")
        base = folder
    sources, names = locate_files(table, name, medium, cells, rows, base)

    def locate_error(place: int, error: UserError) -> UserError:
        origin = "the working folder" if table.path == IN_MEMORY else "the table"
        advice = f" Paths are relative to {origin}." if isinstance(error.__cause__, FileNotFoundError) else ""
        entry = names[place].replace(",", "*")
        advice += f" To leave it out, add it to data.exclude, as in --config.data.exclude={shlex.quote(entry)}"
        is_listed = not table.files or table.lines[rows[place]]
        return table.error(rows[place], f"{error}{advice}") if is_listed else UserError(f"{error}{advice}")

    if medium == SOUNDS:
        return Sounds(list(sources), names, locate_error), notes
    return Pictures(sources, names, data.image_size, locate_error), notes


def read_texts(table: Table, name: str, rows: Sequence[int] | np.ndarray) -> Texts:
    """Takes texts as they are, so that `NA` or `None` is a text too. An empty one is refused."""
    texts = []
    for row in rows:
        cell = table.columns[name][row]
        if isinstance(cell, list | dict) or not (text := text_of(cell)):
            what = "holds several values" if cell and not isinstance(cell, str) else "is empty"
            raise table.error(row, f"{name} {what}; give every object one text, or remove the row.")
        texts.append(text)
    return Texts(texts, [f"row {table.lines[row]}" for row in rows])


def locate_files(
    table: Table, name: str, medium: Medium, cells: Sequence[Cell] | np.ndarray, rows: np.ndarray, base: Path
) -> tuple[Sequence[Cell] | np.ndarray, list[str]]:
    """Returns the path or the content of each of the `cells`, which are those of `rows`, and their names."""
    names = [f"{name}[{table.lines[row]}]" for row in rows]
    if isinstance(cells, np.ndarray) and cells.ndim > 1:
        return cells, names
    sources = list(map(_source, cells))
    for place, source in enumerate(sources):
        if source is None or (isinstance(source, str) and not plain(source)):
            raise table.error(rows[place], f"{name} is empty; give every object a {medium.noun}, or remove the row.")
        if isinstance(source, str | Path):
            names[place], sources[place] = str(source).strip(), base / _path(source)
    return sources, names


def whole_paths(table: Table, name: str, base: Path) -> list[str]:
    """Returns each object's path or, if its file is not on the disk, the name that errors give it."""
    sources = map(_source, table.columns[name])
    return [
        str(base / _path(source)) if isinstance(source, str | Path) else f"{name}[{row}]"
        for row, source in enumerate(sources)
    ]


def _source(cell: Cell) -> Cell:
    """Hugging Face keeps a file as its bytes, its path, or both."""
    return (cell.get("bytes") or cell.get("path")) if isinstance(cell, dict) and "array" not in cell else cell


def _path(cell: str | Path) -> Path:
    return user_path(str(cell).strip().replace("\\", "/"))


def folder_of_files(table: Table, name: str, medium: Medium, base: Path) -> Path:
    """The files may lie in one folder beside the table, as CelebA's do."""
    if (base / (first := _path(table.columns[name][0]))).is_file():
        return base
    found = [] if table.path == IN_MEMORY else [folder for folder in base.iterdir() if (folder / first).is_file()]
    if len(found) == 1:
        return found[0]
    raise table.error(
        0,
        f"{name!r} looks like {medium.plural}, but there is no {base / first}. Mend the paths, or give "
        f"data.{medium.key}={NONE} to learn from the attributes alone.",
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
