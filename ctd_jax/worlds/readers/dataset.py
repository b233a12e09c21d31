"""Reads a user's objects from any source: their labels, their splits, and their pictures or features if any."""

import dataclasses
import functools
import itertools
import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ctd_jax import given
from ctd_jax.errors import UserError
from ctd_jax.files import user_path
from ctd_jax.settings import DataSettings
from ctd_jax.spelling import plain, respellings
from ctd_jax.table import Table, column_name, read_in_parts
from ctd_jax.worlds.readers import columns, folders
from ctd_jax.worlds.readers.collection import Pictures
from ctd_jax.worlds.readers.limits import (
    MAX_ATTRIBUTES,
    MAX_CONCEPTS,
    MAX_INPUT_BYTES,
    MAX_ROWS,
    check_concepts,
    check_rows,
)
from ctd_jax.worlds.readers.measurements import Ranges, choose_ranges, read_numbers
from ctd_jax.worlds.readers.roles import Roles, assign_roles, columns_in_use
from ctd_jax.worlds.readers.tags import Tags, read_tags
from ctd_jax.worlds.splits import SPLIT_NAMES

__all__ = ["MAX_INPUT_BYTES", "MAX_ROWS", "Dataset", "Pictures", "begin_reading", "read_dataset"]


class Dataset(NamedTuple):
    """A user's objects, as they were given.

    Attributes:
        attributes: each object's value of each attribute. An empty text is unknown.
        inputs: is called once the labels have passed their checks. It gives byte images, or float features.
        bins: the ranges of the attributes that are measurements.
        measured: the columns that `inputs` gives, if it gives any. They may hold NaN.
        groups, splits: each object's group, and the index of its split, where the user gave them.
        name: returns what to call an object.
        from_paths: whether `data.pattern` read the labels.
        size: the number of objects.
        notes: what the reader made of the source, for a run and `ctd inspect` to print.
    """

    attributes: dict[str, list[str]]
    inputs: Callable[[], np.ndarray] | None
    tags: Mapping[str, Tags] = MappingProxyType({})
    bins: Mapping[str, Ranges] = MappingProxyType({})
    measured: Sequence[str] = ()
    groups: np.ndarray | None = None
    splits: np.ndarray | None = None
    name: Callable[[int], str] = str
    from_paths: bool = False
    size: int = 0
    notes: Sequence[str] = ()


def read_dataset(data: DataSettings) -> Dataset:
    return begin_reading(data)()


def begin_reading(data: DataSettings) -> Callable[[], Dataset]:
    """Refuses at once a data set whose size or first rows are past a limit, and returns what reads the rest."""
    if not data.source:
        raise UserError("The world custom needs your objects; give --config.data.source=objects.csv, or a folder.")
    base = user_path(data.source)
    if base.is_dir():
        wanted = column_name(data.image_column), columns_in_use(data)
        table, is_split = folders.read_folder(base, data.pattern, *wanted, not data.labels_optional)
        parts: Iterator[Table] = iter(())
        data = dataclasses.replace(data, split=data.split or folders.SPLIT * is_split)
    elif data.pattern:
        raise UserError(f"data.pattern names the parts of paths, but data.source is {data.source}, which is no folder.")
    else:
        table, base = next(parts := open_table(data.source, data.image_column, columns_in_use(data))), base.parent
    arrays = [name for name, cells in table.columns.items() if isinstance(cells, np.ndarray)]

    def check() -> Roles:
        roles = assign_roles(table, data, next(iter(arrays), "image" if "image" in table.columns else ""))
        scaled = roles.inputs not in ("", "features") and not (data.backbone or roles.features)
        check_rows(table.path, len(table.lines), 3 * data.image_size**2 * scaled)
        _check_concepts(
            {name: _distinct(table, name) for name in roles.values if name not in roles.bins}, len(table.lines)
        )
        return roles

    def finish() -> Dataset:
        checked = len(table.lines)
        for _ in parts:
            if len(table.lines) > 4 * checked:
                checked = len(table.lines)
                check()
        return _dataset(table, check(), data, base)

    check()
    return finish


def open_table(source: str, picture_column: str = "", only: Sequence[str] = ()) -> Iterator[Table]:
    """Yields one table as it grows, from a file of any format or from memory."""
    path, picture_column = user_path(source), column_name(picture_column)
    if source.startswith(given.PREFIX):
        return columns.from_columns(columns.IN_MEMORY, given.held(source), picture_column, only)
    if read := {".npz": columns.from_npz, ".parquet": columns.from_parquet}.get(path.suffix.lower()):
        return read(path, picture_column, only)
    return read_in_parts(path, only=only, max_rows=MAX_ROWS)


def read_measurements(table: Table, names: Sequence[str], key: str = "data.features") -> np.ndarray:
    if absent := [name for name in names if name not in table.columns]:
        raise UserError(f"{table.path} has no column {absent[0]}; these agents read {', '.join(names)}.")
    return np.column_stack([read_numbers(table, name, _texts(table, name), key) for name in names])


def _dataset(table: Table, roles: Roles, data: DataSettings, base: Path) -> Dataset:
    """Takes each attribute out of the table once it is read, to keep memory low."""
    inputs = _inputs(table, roles, data, base)
    groups = (
        np.unique(_respelled(_filled(table, roles.group, "data.group")), return_inverse=True)[1]
        if roles.group
        else None
    )
    splits = _splits(table, roles.split) if roles.split else None
    if groups is not None and splits is not None:
        firsts = np.unique(groups, return_index=True)[1][groups]
        for row in np.flatnonzero(splits != splits[firsts])[:1].tolist():
            cause = f"its {roles.group} is in another split at {table.place(firsts[row])}"
            raise table.error(row, f"{cause}; mend that, or leave out data.group or data.split.")
    tags = {name: read_tags(table, name, table.columns.pop(name)) for name in roles.tags}
    attributes, bins = {}, {}
    for name in roles.values:
        if name in roles.bins:
            numbers = read_measurements(table, [name], "data.bins")[:, 0]
            bins[name] = choose_ranges(name, roles.bins[name], numbers)
        attributes[name] = bins[name].of(numbers) if name in bins else _respelled(_texts(table, name))
        del table.columns[name]
    lines = table.lines
    name_of = inputs.names.__getitem__ if isinstance(inputs, Pictures) else lambda row: f"row {lines[row]}"
    return Dataset(
        attributes, inputs, tags, bins, roles.features, groups, splits, name_of, bool(data.pattern), len(lines)
    )


def _inputs(table: Table, roles: Roles, data: DataSettings, base: Path) -> Callable[[], np.ndarray] | None:
    if roles.features:
        if roles.inputs:
            logging.getLogger(__name__).warning("warning: data.features is the input, so %s is not read.", roles.inputs)
        return read_measurements(table, roles.features).view
    if not roles.inputs:
        return None
    cells: Any = table.columns[roles.inputs]
    if roles.inputs == "features" and isinstance(cells, np.ndarray):
        return _features(table.path, cells).view
    names = [f"{roles.inputs}[{row}]" for row in range(len(cells))]
    if not isinstance(cells, np.ndarray) or cells.ndim == 1:
        cells = [(own.get("bytes") or own.get("path")) if isinstance(own, dict) else own for own in cells]
        for row, cell in enumerate(cells):
            if cell is None or (isinstance(cell, str) and not plain(cell)):
                raise table.error(row, f"{roles.inputs} is empty; give every object a picture, or remove the row.")
            if isinstance(cell, str | Path):
                names[row] = str(cell).strip()
                cells[row] = base / user_path(names[row].replace("\\", "/"))

    def blame(row: int, error: UserError) -> UserError:
        origin = "the working folder" if table.path == columns.IN_MEMORY else "the table"
        advice = f" Paths are relative to {origin}." * isinstance(error.__cause__, FileNotFoundError)
        return table.error(row, f"{error}{advice}") if table.lines[row] or not table.files else error

    return Pictures(cells, names, data.image_size, blame)


def _splits(table: Table, name: str) -> np.ndarray:
    texts = _filled(table, name, "data.split")
    homes = {text: SPLIT_NAMES.get(plain(text).lower()) for text in set(texts)}
    if odd := [texts.index(text) for text, home in homes.items() if home is None]:
        raise table.error(min(odd), f"{name} is {texts[min(odd)]!r}, but data.split needs train, validation or test.")
    if 0 not in homes.values():
        raise UserError(f"data.split names {name}, which is train in no row of {table.path}; give training some rows.")
    return np.array(list(map(homes.__getitem__, texts)), np.int32)


def _distinct(table: Table, name: str) -> set[Any]:
    try:
        return set(table.columns[name])
    except TypeError as error:
        row, cell = next(pair for pair in enumerate(table.columns[name]) if isinstance(pair[1], list | dict))
        cure = "name a list of tags in data.tags, or pick the other columns with data.attributes"
        raise table.error(
            row, f"{name} is {json.dumps(cell, default=str)[:40]}, but a cell holds one value; {cure}."
        ) from error


def _texts(table: Table, name: str) -> list[str]:
    """What is missing or invisible becomes an empty text."""

    def text(cell: Any) -> str:
        return (
            "" if cell is None else json.dumps(cell) if not isinstance(cell, str) else cell.strip() * bool(plain(cell))
        )

    return list(map({cell: text(cell) for cell in _distinct(table, name)}.__getitem__, table.columns[name]))


def _filled(table: Table, name: str, key: str) -> list[str]:
    if "" in (texts := _texts(table, name)):
        raise table.error(texts.index(""), f"{name} is empty, but {key} needs it in every row; fill it in.")
    return texts


def _respelled(values: list[str]) -> list[str]:
    forms = respellings(set(values))
    return list(map(forms.get, values, values)) if forms else values


def _check_concepts(distinct: Mapping[str, set[Any]], rows: int) -> None:
    """Two spellings are one value, but telling so is slow, and it matters only where a limit is near."""
    varying = {name: values for name, own in distinct.items() if len(values := own - {None, ""}) > 1}
    if len(varying) > MAX_ATTRIBUTES or sum(map(len, varying.values())) > MAX_CONCEPTS:
        form = functools.cache(lambda value: plain(str(value)))
        counted = {name: list(itertools.islice(values, 5 * MAX_CONCEPTS)) for name, values in varying.items()}
        sizes = {name: len(varying[name]) - len(own) + len(set(map(form, own))) for name, own in counted.items()}
        check_concepts(sizes, rows)


def _features(path: Path, inputs: np.ndarray) -> np.ndarray:
    if inputs.dtype.kind in "biuf" and inputs.size:
        with np.errstate(over="ignore"):
            features = inputs.reshape(len(inputs), -1).astype(np.float32, copy=False)
        if np.isfinite(features).all():
            return features
    raise UserError(f"features in {path} must hold finite numbers, within the range of float32.")
