"""Reads data that come column by column: an .npz file, Parquet, a DataFrame, or arrays in memory."""

import contextlib
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ctd_jax import given
from ctd_jax.errors import UserError, extra
from ctd_jax.table import MAX_BYTES, PART_CELLS, Table, column_name
from ctd_jax.worlds.readers.limits import MAX_INPUT_BYTES, check_rows

INPUT_NAMES = ("images", "image", "features")
IN_MEMORY = Path("the data")


def from_npz(path: Path, picture_column: str, only: Sequence[str]) -> Iterator[Table]:
    """Pictures and features are read last, since the first rows of the rest may be past a limit."""
    with _archive(path) as archive:
        keys = _by_name(path, [(key, key) for key in archive])
        inputs = [name for name in keys if name in (*INPUT_NAMES, picture_column)]
        arrays = [(name, np.asarray(archive[key])) for name, key in keys.items() if name not in inputs]

    def read(name: str) -> np.ndarray:
        with _archive(path) as archive:
            array = np.atleast_1d(archive[keys[name]])
        return array.reshape(len(array), -1) if name == "features" and array.size else array

    return _in_parts(path, arrays, inputs, read, only)


def from_parquet(path: Path, picture_column: str, only: Sequence[str]) -> Iterator[Table]:
    arrow = extra("pyarrow", "tables", f"Reading {path.name}")
    parquet = extra("pyarrow.parquet", "tables", f"Reading {path.name}")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than {MAX_BYTES // 10**9} GB; take a sample of its rows.")
        with parquet.ParquetFile(path) as file:
            check_rows(path, file.metadata.num_rows, 0)
            frame = file.read().to_pandas(integer_object_nulls=True)
    except (OSError, arrow.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"{path} cannot be read ({cause}); give a Parquet file.") from error
    frame = frame.reset_index(drop=None in frame.index.names)
    return from_columns(path, [(name, given.as_column(own)) for name, own in frame.items()], picture_column, only)


def from_columns(
    path: Path, columns: list[tuple[str, np.ndarray]], picture_column: str, only: Sequence[str]
) -> Iterator[Table]:
    arrays = _by_name(path, columns)
    if "features" in arrays and _holds_vectors(arrays["features"]):
        try:
            arrays["features"] = (
                np.stack(arrays["features"]) if arrays["features"].dtype == object else arrays["features"]
            )
        except ValueError as error:
            raise UserError(f"features in {path} must hold as many numbers for each object.") from error
    inputs = [name for name in arrays if name in ("images", "image", picture_column)]
    inputs += ["features"] * ("features" in arrays and arrays["features"].ndim > 1)
    return _in_parts(path, [pair for pair in arrays.items() if pair[0] not in inputs], inputs, arrays.__getitem__, only)


def _holds_vectors(column: np.ndarray) -> bool:
    first = np.asarray(column[0]) if column.ndim and len(column) else np.array("")
    return first.ndim > 0 and first.dtype.kind in "biuf"


def _in_parts(
    path: Path,
    pairs: list[tuple[str, np.ndarray]],
    inputs: list[str],
    read: Callable[[str], np.ndarray],
    only: Sequence[str],
) -> Iterator[Table]:
    """Yields the first rows, and then all with their inputs. Those stay arrays, and other cells become text."""
    if len(inputs) > 1:
        raise UserError(f"{path} holds both {inputs[0]} and {inputs[1]}; keep one.")
    arrays = _unpacked(path, dict(pairs))
    kept = {name: np.atleast_1d(values) for name, values in arrays.items() if name in only or not only}
    rows = len(next(iter(kept.values()), ()))
    check_rows(path, rows, 0)
    first = min(rows, max(5, PART_CELLS // max(len(kept), 1)))
    columns: dict[str, Any] = {name: [] for name in arrays} | {name: np.empty((0, 0)) for name in inputs}
    table = Table(path, columns, list(range(first)))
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


def _unpacked(path: Path, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Gives each column of the matrix `attributes` a name of its own."""
    if "attributes" not in arrays or arrays["attributes"].ndim != 2:
        return arrays
    matrix = arrays.pop("attributes").T
    names = arrays.pop("attribute_names", np.char.add("attribute ", np.arange(1, len(matrix) + 1).astype(str)))
    if names.shape != (len(matrix),):
        raise UserError(f"attribute_names in {path} must hold {len(matrix)} different names, one per attribute.")
    return _by_name(path, [*arrays.items(), *zip(map(str, _cells(names)), matrix, strict=True)])


def _cells(values: np.ndarray) -> list[Any]:
    listed = values.tolist()
    if values.dtype == object:
        return list(map(_cell, listed))
    texts = {one: _cell(one) for one in set(listed)}
    return list(map(texts.get, listed))


def _cell(one: Any) -> Any:
    """Returns text, a list of cells, or None for what is missing."""
    if isinstance(one, list | tuple | set | np.ndarray):
        return list(map(_cell, one))
    if isinstance(one, dict):
        return one
    text = one.decode(errors="backslashreplace") if isinstance(one, bytes) else str(one)
    missing = one is None or (not isinstance(one, str | bytes) and text in ("nan", "NaT", "<NA>"))
    return None if missing else sys.intern(text)


@contextlib.contextmanager
def _archive(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size > MAX_INPUT_BYTES:
            raise UserError(
                f"{path} holds {size / 1e9:.1f} GB, and the limit is {MAX_INPUT_BYTES // 10**9}; take a sample."
            )
        with np.load(path, allow_pickle=False) as arrays:
            yield arrays
    except UserError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"{path} cannot be read ({error}). Write it with numpy.savez, from arrays of numbers or of str."
        ) from error


def _by_name(path: Path, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for key, value in pairs:
        if (name := column_name(key)) in named:
            raise UserError(f"{path} has two arrays or attributes named {name!r}; give them different names.")
        named[name] = value
    return named
