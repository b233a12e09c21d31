"""Reads data that come column by column: an .npz or HDF5 file, Parquet, a DataFrame, or arrays in memory."""

import contextlib
import sys
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ctd_jax.data.in_memory import Columns
from ctd_jax.data.media import PICTURES, SOUNDS, Medium
from ctd_jax.data.readers.limits import MAX_INPUT_BYTES, check_rows
from ctd_jax.data.readers.matrices import METADATA, by_name, unpack_matrices
from ctd_jax.data.readers.parquet import read_parquet
from ctd_jax.data.readers.recognition import may_have_a_role
from ctd_jax.data.table import PART_CELLS, Cell, Table
from ctd_jax.errors import UserError, extra

PICTURE_NAMES = ("images", "image", "imgs")
IN_MEMORY = Path("the data")

Archive: TypeAlias = Mapping[str, ArrayLike]  # An open .npz or HDF5 file.


def from_archive(path: Path, file_column: str, only: Sequence[str]) -> Iterator[Table]:
    """Reads an .npz or HDF5 file. Pictures and features come last, after the labels have been checked for size."""
    opened = _npz if path.suffix.lower() == ".npz" else _hdf5
    with opened(path) as archive:
        keys = by_name(path, [(key, key) for key in archive])
        inputs = _inputs(keys, file_column, "features" in keys)
        arrays = {name: _array(archive, key, name) for name, key in keys.items() if name not in inputs}

    def read(name: str) -> np.ndarray:
        with opened(path) as archive:
            array = np.atleast_1d(np.asarray(archive[keys[name]]))
        return array.reshape(len(array), -1) if name == "features" and array.size else array

    return _in_parts(path, arrays, inputs, read, only)


def from_parquet(path: Path, file_column: str, only: Sequence[str]) -> Iterator[Table]:
    columns, classes = read_parquet(path)
    return from_columns(path, columns, file_column, only, classes)


def from_columns(
    path: Path,
    columns: Columns,
    file_column: str,
    only: Sequence[str],
    classes: Collection[str] = (),
) -> Iterator[Table]:
    """Reads named arrays as a table.

    Args:
        path: names the source in errors.
        columns: each column's name and cells.
        file_column: the column of pictures or sounds, or an empty text to find the input by its name.
        only: the columns to read, if not all.
        classes: the columns that the source declares to hold classes.

    Returns:
        An iterator that gives the table with only its first rows, and then whole.
    """
    arrays = by_name(path, columns)
    if "features" in arrays and arrays["features"].dtype == object and _holds_vectors(arrays["features"]):
        try:
            arrays["features"] = np.stack(list(arrays["features"]))
        except ValueError as error:
            raise UserError(f"features in {path} must hold as many numbers for each object.") from error
    inputs = _inputs(arrays, file_column, "features" in arrays and arrays["features"].ndim > 1)
    labels = {name: values for name, values in arrays.items() if name not in inputs}
    return _in_parts(path, labels, inputs, arrays.__getitem__, only, classes)


def _inputs(names: Collection[str], file_column: str, has_features: bool) -> list[str]:
    if file_column in names:
        return [file_column]
    return [name for name in names if name in PICTURE_NAMES or (name == "features" and has_features)]


def _holds_vectors(column: np.ndarray) -> bool:
    first = np.asarray(column[0]) if column.ndim and len(column) else np.array("")
    return first.ndim > 0 and first.dtype.kind in "biuf"


def medium_held(name: str, column: Sequence[Cell] | np.ndarray) -> Medium | None:
    """Recognises a column of Pillow images, of samples, or of files' bytes as Hugging Face keeps them."""
    first = column[0] if getattr(column, "ndim", 1) == 1 and len(column) else None
    if isinstance(first, dict) and first.keys() == {"bytes", "path"}:
        return SOUNDS if name == SOUNDS.column or SOUNDS.is_path(first["path"] or "") else PICTURES
    if (isinstance(first, dict) and "sampling_rate" in first) or (name == SOUNDS.column and type(first) is bytes):
        return SOUNDS
    return PICTURES if isinstance(first, Image.Image) else None


def _in_parts(
    path: Path,
    arrays: dict[str, np.ndarray],
    inputs: list[str],
    read: Callable[[str], np.ndarray],
    only: Sequence[str],
    classes: Collection[str] = (),
) -> Iterator[Table]:
    """Yields the first rows, and then all with their inputs. Those stay arrays, and other cells become text."""
    arrays, factors, notes = unpack_matrices(path, arrays)
    has_inputs = bool(inputs)
    held = {name: medium for name, values in arrays.items() if (medium := medium_held(name, values))}
    for name, medium in held.items():
        del arrays[name]
        if has_inputs or (medium == SOUNDS and PICTURES in held.values()):
            notes.append(f"The column {name} holds {medium.plural}, and is left out, since another is the input.")
        else:
            inputs = [*inputs, name]
            notes.append(f"The {medium.plural} are those of the column {name}.")
    if len(inputs) > 1:
        key = held.get(inputs[0], PICTURES).key
        raise UserError(f"{path} holds both {inputs[0]} and {inputs[1]}; keep one, or name it in data.{key}.")
    kept = {name: np.atleast_1d(values) for name, values in arrays.items() if _is_taken(name, values, only)}
    rows = len(next(iter(kept.values()), ()))
    check_rows(path, rows, 0)
    first = min(rows, max(5, PART_CELLS // max(len(kept), 1)))
    columns: dict[str, Cell] = {name: [] for name in arrays} | {name: np.empty((0, 0)) for name in inputs}
    table = Table(path, columns, list(range(first)), classes={*classes, *factors}, notes=notes)
    columns |= {name: _cells(values[:first]) for name, values in kept.items() if values.ndim == 1}
    yield table
    columns |= {name: np.atleast_1d(read(name)) for name in inputs}
    count = len(columns[inputs[0]]) if inputs else rows
    for name, values in kept.items():
        if arrays[name].shape != (count,) or not count:
            raise UserError(
                f"{name} in {path} has shape {arrays[name].shape}, but an attribute needs one value for each of "
                f"{count} objects. Name inputs images or features, or pick the attributes with data.attributes."
            )
        columns[name] = _cells(values)
    table.lines[:] = range(count)
    yield table


def _is_taken(name: str, values: np.ndarray, only: Sequence[str]) -> bool:
    if not only or name in only:
        return True
    return values.ndim == 1 and len(values) > 0 and may_have_a_role(_cells(values[:1])[0])


def _cells(values: np.ndarray) -> list[Cell]:
    listed = values.tolist()
    if values.dtype == object:
        return list(map(_cell, listed))
    texts = {value: _cell(value) for value in set(listed)}
    return list(map(texts.get, listed))


def _cell(value: Cell) -> Cell:
    """Returns text, a list of cells, or None for what is missing."""
    if isinstance(value, list | tuple | set | np.ndarray):
        return list(map(_cell, value))
    if isinstance(value, dict):
        return value
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    missing = value is None or (not isinstance(value, str | bytes) and text in ("nan", "NaT", "<NA>"))
    return None if missing else sys.intern(text)


def _array(archive: Archive, key: str, name: str) -> np.ndarray:
    """NumPy refuses to open an array of pickled objects. dSprites' `metadata` is one, and stays unread."""
    try:
        return np.asarray(archive[key])
    except ValueError:
        if name != METADATA:
            raise
        return np.array(None)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_INPUT_BYTES:
        raise UserError(
            f"{path} holds {size / 1e9:.1f} GB, and the limit is {MAX_INPUT_BYTES // 10**9}; take a sample."
        )


@contextlib.contextmanager
def _npz(path: Path) -> Iterator[Archive]:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(entry.file_size for entry in archive.infolist()))
        with np.load(path, allow_pickle=False) as arrays:
            yield arrays
    except UserError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"{path} cannot be read ({error}). Write it with numpy.savez, from arrays of numbers or of str."
        ) from error


@contextlib.contextmanager
def _hdf5(path: Path) -> Iterator[Archive]:
    h5py = extra("h5py", "tables", f"Reading {path.name}")
    try:
        with h5py.File(path, "r") as file:
            if groups := [name for name, entry in file.items() if not isinstance(entry, h5py.Dataset)]:
                raise UserError(f"{groups[0]} in {path} is no array; keep the arrays at the top of the file.")
            _check_size(path, sum(entry.nbytes for entry in file.values()))
            yield file
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error}); give an HDF5 file.") from error
