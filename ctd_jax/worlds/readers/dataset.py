"""Reads a user's objects from a table or from arrays: their attributes, and their pictures or features if any."""

import contextlib
import functools
import itertools
import json
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ctd_jax.errors import UserError, suggest
from ctd_jax.files import user_path
from ctd_jax.settings import DataSettings
from ctd_jax.spelling import plain, respellings
from ctd_jax.table import PART_CELLS, Table, column_name, read_in_parts
from ctd_jax.worlds.readers.limits import (
    MAX_ATTRIBUTES,
    MAX_CONCEPTS,
    MAX_INPUT_BYTES,
    MAX_ROWS,
    check_concepts,
    check_rows,
)
from ctd_jax.worlds.readers.pictures import Picture, Range, fit_pictures, from_array, open_picture

INPUT_NAMES = ("images", "image", "features")


class Dataset(NamedTuple):
    """`inputs` is called once the attributes have passed their checks. It gives byte images, or float features."""

    attributes: dict[str, list[str]]
    inputs: Callable[[], np.ndarray] | None


class Pictures:
    """Reads a data set's pictures when it is called, and then holds the `ranges` that it chose for them."""

    def __init__(self, picture: Callable[[int], Picture], names: Sequence[str], side: int) -> None:
        self._read = functools.partial(fit_pictures, picture, names, (side, side, 3))
        self.ranges: dict[str, Range] = {}

    def __call__(self) -> np.ndarray:
        pixels, self.ranges = self._read()
        return pixels


def read_dataset(data: DataSettings) -> Dataset:
    return begin_reading(data)()


def begin_reading(data: DataSettings) -> Callable[[], Dataset]:
    """Refuses at once a data set whose size or first rows are past a limit, and returns what reads the rest."""
    if not data.source:
        raise UserError("The world custom needs your objects; give --config.data.source=objects.csv, or an .npz file.")
    path = user_path(data.source)
    return _begin_arrays(path, data) if path.suffix.lower() == ".npz" else _begin_table(path, data)


def _begin_table(path: Path, data: DataSettings) -> Callable[[], Dataset]:
    parts = read_in_parts(path, only=[*_wanted(data), "image"] if data.attributes else (), max_rows=MAX_ROWS)
    table = next(parts)

    def check() -> list[str]:
        check_rows(path, len(table.lines), 3 * data.image_size**2 if "image" in table.columns else 0)
        names = _chosen(path, [name for name in table.columns if name != "image"], data)
        _check_concepts({name: _distinct(table, name) for name in names}, len(table.lines))
        return names

    def finish() -> Dataset:
        checked = len(table.lines)
        for _ in parts:
            if len(table.lines) > 4 * checked:
                checked = len(table.lines)
                check()
        attributes = {name: _respelled(_filled(table, name)) for name in check()}
        if "image" not in table.columns:
            return Dataset(attributes, None)
        paths = _filled(table, "image")

        def picture(row: int) -> Picture:
            try:
                return open_picture(path.parent / paths[row].replace("\\", "/"), data.image_size)
            except UserError as error:
                advice = " Paths are relative to the table." * isinstance(error.__cause__, FileNotFoundError)
                raise table.error(row, f"{error}{advice}") from error

        return Dataset(attributes, Pictures(picture, paths, data.image_size))

    check()
    return finish


def _distinct(table: Table, name: str) -> set[Any]:
    try:
        return set(table.columns[name])
    except TypeError as error:
        row, cell = next(pair for pair in enumerate(table.columns[name]) if isinstance(pair[1], list | dict))
        cause = f"{name} is {json.dumps(cell)[:40]}, but a cell holds one value; split it, or set data.attributes."
        raise table.error(row, cause) from error


def _filled(table: Table, name: str) -> list[str]:
    """Takes a column out of the table, as text."""
    texts = {cell: cell.strip() if isinstance(cell, str) else json.dumps(cell) for cell in _distinct(table, name)}
    if empty := [table.columns[name].index(cell) for cell, text in texts.items() if cell is None or not plain(text)]:
        raise table.error(min(empty), f"{name} is empty or NaN; fill it in, remove the row, or set data.attributes.")
    return list(map(texts.__getitem__, table.columns.pop(name)))


def _respelled(values: list[str]) -> list[str]:
    forms = respellings(set(values))
    return list(map(forms.get, values, values)) if forms else values


def _check_concepts(distinct: Mapping[str, set[Any]], rows: int) -> None:
    """Two spellings are one value, but telling so is slow, and it matters only where a limit is near."""
    varying = {name: values for name, values in distinct.items() if len(values) > 1}
    if len(varying) > MAX_ATTRIBUTES or sum(map(len, varying.values())) > MAX_CONCEPTS:
        form = functools.cache(lambda value: plain(str(value)))
        counted = {name: list(itertools.islice(values, 5 * MAX_CONCEPTS)) for name, values in varying.items()}
        sizes = {name: len(varying[name]) - len(own) + len(set(map(form, own))) for name, own in counted.items()}
        check_concepts(sizes, rows)


def _begin_arrays(path: Path, data: DataSettings) -> Callable[[], Dataset]:
    with _archive(path) as archive:
        keys = _by_name(path, [(key, key) for key in archive])
        given = [name for name in INPUT_NAMES if name in keys]
        arrays = {name: np.asarray(archive[key]) for name, key in keys.items() if name not in given}
    if len(given) > 1:
        raise UserError(f"{path} holds both {given[0]} and {given[1]}; keep one.")
    if "attributes" in arrays and arrays["attributes"].ndim == 2:
        matrix = arrays.pop("attributes").T
        names = arrays.pop("attribute_names", np.char.add("attribute ", np.arange(1, len(matrix) + 1).astype(str)))
        if names.shape != (len(matrix),):
            raise UserError(f"attribute_names in {path} must hold {len(matrix)} different names, one per attribute.")
        arrays = _by_name(path, [*arrays.items(), *zip(_texts(names), matrix, strict=True)])
    columns = {name: arrays[name] for name in _chosen(path, list(arrays), data)}
    rows = len(np.atleast_1d(next(iter(columns.values()))))
    check_rows(path, rows, 3 * data.image_size**2 if given and given != ["features"] else 0)
    first = min(rows, max(5, PART_CELLS // len(columns)))
    _check_concepts({name: set(own[:first].tolist()) for name, own in columns.items() if own.ndim == 1}, first)

    def finish() -> Dataset:
        with _archive(path) as archive:
            inputs = np.atleast_1d(archive[keys[given[0]]]) if given else None
        count = rows if inputs is None else len(inputs)
        attributes = {name: _attribute(path, name, values, count) for name, values in columns.items()}
        _check_concepts({name: set(values) for name, values in attributes.items()}, count)
        if inputs is None:
            return Dataset(attributes, None)
        if given == ["features"]:
            features = _features(path, inputs)
            return Dataset(attributes, lambda: features)
        names = [f"{given[0]}[{row}]" for row in range(count)]
        pictures = Pictures(lambda row: from_array(inputs[row], f"{names[row]} in {path}"), names, data.image_size)
        return Dataset(attributes, pictures)

    return finish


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


def _attribute(path: Path, name: str, values: np.ndarray, count: int) -> list[str]:
    if values.shape != (count,) or not count:
        raise UserError(
            f"{name} in {path} has shape {values.shape}, but an attribute needs one value for each of {count} "
            "objects. Name inputs images or features, or pick the attributes with data.attributes."
        )
    if values.dtype.kind in "fcmM" and np.isnan(values).any():
        raise UserError(f"{name} in {path} is NaN for object {np.isnan(values).argmax()}; fill it in.")
    texts = _respelled(_texts(values))
    if empty := [texts.index(text) for text in set(texts) if not plain(text)]:
        raise UserError(f"{name} in {path} is empty for object {min(empty)}; fill it in.")
    return texts


def _features(path: Path, inputs: np.ndarray) -> np.ndarray:
    if inputs.dtype.kind in "biuf" and inputs.size:
        with np.errstate(over="ignore"):
            features = inputs.reshape(len(inputs), -1).astype(np.float32, copy=False)
        if np.isfinite(features).all():
            return features
    raise UserError(f"features in {path} must hold finite numbers, within the range of float32.")


def _wanted(data: DataSettings) -> list[str]:
    return list(dict.fromkeys(map(column_name, data.attributes.split(","))))


def _chosen(path: Path, names: list[str], data: DataSettings) -> list[str]:
    for name in _wanted(data) if data.attributes else ():
        if name not in names:
            listed = ", ".join(names[:MAX_ATTRIBUTES]) + " and more" * (len(names) > MAX_ATTRIBUTES)
            raise UserError(f"data.attributes names {name!r}, but {path} has {listed}.{suggest(name, names)}")
    if not names:
        raise UserError(f"{path} has no attribute; add a column that says something of each object.")
    return _wanted(data) if data.attributes else names


def _texts(values: np.ndarray) -> list[str]:
    listed: list[Any] = values.tolist()
    texts = {one: one.decode(errors="backslashreplace") if isinstance(one, bytes) else str(one) for one in set(listed)}
    return list(map(sys.intern, map(texts.__getitem__, listed)))
