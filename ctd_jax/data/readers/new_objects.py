"""Finds the objects for trained agents in a table or an array. Labels and other columns are passed over."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctd_jax.data import in_memory
from ctd_jax.data.concepts import DataRecord
from ctd_jax.data.media import BY_INPUT_KIND, NONE, TEXTS, Medium
from ctd_jax.data.readers.columns import IN_MEMORY, from_columns
from ctd_jax.data.readers.dataset import open_table, read_measurements
from ctd_jax.data.readers.input_columns import folder_of_files, locate_files, read_texts
from ctd_jax.data.readers.paths import template_fields, with_paths
from ctd_jax.data.readers.recognition import may_have_a_role
from ctd_jax.data.readers.roles import selection_of
from ctd_jax.data.spelling import column_name
from ctd_jax.data.table import Cell, Selection, Table
from ctd_jax.errors import UserError
from ctd_jax.settings import DataSettings


class Found(NamedTuple):
    """Objects as trained agents take them, each with its row's number or, if it has one, its path or its text."""

    objects: Sequence[Cell] | np.ndarray
    names: Sequence[str]


def read_new_objects(source: Path | in_memory.Frame, data: DataRecord, settings: DataSettings) -> Found:
    """Reads the columns that a run's agents take as input.

    Args:
        source: a table, an .npz file, a DataFrame or a dict of columns.
        data: the `data` section of the run's results.
        settings: the `data` section of its config.
    """
    if "features" in data:
        measured = data["features"]["names"]
        *_, table = _parts(source, measured, "", settings)
        return Found(read_measurements(table, measured, settings.missing), list(map(str, table.lines)))
    if not (medium := BY_INPUT_KIND.get(data["input_kind"])):
        *_, table = _parts(source, ["features"], "", settings)
        if not isinstance(vectors := table.columns.get("features"), np.ndarray):
            raise UserError(f"{table.path} has no array called features; give the agents' inputs that name.")
        return Found(vectors.reshape(len(vectors), -1), list(map(str, table.lines)))

    chosen = getattr(settings, medium.key)
    chosen = medium.column if column_name(chosen) in ("", NONE) else chosen
    fields = template_fields(chosen)
    *_, table = _parts(source, fields or [column_name(chosen)], "" if medium == TEXTS else chosen, settings)
    if fields and set(fields) <= table.columns.keys():
        (table,) = with_paths(iter([table]), chosen, medium.key)
    name, rows = _input_column(table, medium, column_name(chosen)), np.arange(len(table.lines))
    if medium == TEXTS:
        texts = read_texts(table, name, rows).texts
        return Found(texts, texts)
    cells, base = table.columns[name], table.path.parent
    if name not in ("image", column_name(chosen)) and isinstance(cells[0], str):
        base = folder_of_files(table, name, medium, base)
    return Found(*locate_files(table, name, medium, cells, rows, base))


def split_array(array: np.ndarray, data: DataRecord) -> np.ndarray | None:
    """Returns an array as `[objects, ...]` if it holds several of a run's objects, and None if it is one."""
    shape = tuple(data["input_shape"])
    if array.shape[1:] == shape:
        return array
    if data["input_kind"] in ("pictures", "photographs"):
        is_grey_stack = array.ndim == 3 and min(array.shape[0], array.shape[2]) not in (1, 3, 4)
        return array if array.ndim == 4 or is_grey_stack else None
    return array.reshape(len(array), *shape) if array.ndim > 1 and (np.prod(array.shape[1:]),) == shape else None


def _parts(source: Path | in_memory.Frame, names: Sequence[str], files: str, settings: DataSettings) -> Iterator[Table]:
    only = [*names, "image", "audio", "text"]
    if isinstance(source, Path):
        selection = Selection(only=only, also=may_have_a_role, named=names, header=selection_of(settings).header)
        return open_table(str(source), selection, files)
    columns = [(str(name), in_memory.as_column(values)) for name, values in source.items()]
    return from_columns(IN_MEMORY, columns, column_name(files), only)


def _input_column(table: Table, medium: Medium, chosen: str) -> str:
    """The column has the name that it had in training, or the usual one, or is the only one of its kind."""
    filled: Mapping[str, Sequence[Cell]] = {name: cells for name, cells in table.columns.items() if len(cells)}
    if named := [name for name in (chosen, medium.column) if name in filled]:
        return named[0]
    alike = [
        name
        for name, cells in filled.items()
        if medium != TEXTS and (isinstance(cells, np.ndarray) or medium.is_path(str(cells[0])))
    ]
    if len(alike) != 1:
        raise UserError(f"{table.path} has no column {chosen}; give the column of {medium.plural} that name.")
    return alike[0]
