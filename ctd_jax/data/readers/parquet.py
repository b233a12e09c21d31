"""Reads a Parquet file's columns, with the names that Hugging Face keeps for numbered classes."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ctd_jax.data import in_memory
from ctd_jax.data.in_memory import Columns
from ctd_jax.data.readers.limits import check_rows
from ctd_jax.data.spelling import column_name
from ctd_jax.data.table import MAX_BYTES, Cell
from ctd_jax.errors import UserError, extra


def read_parquet(path: Path) -> tuple[Columns, set[str]]:
    """Returns the columns, and the names of those that the file declares to hold classes."""
    arrow = extra("pyarrow", "tables", f"Reading {path.name}")
    parquet = extra("pyarrow.parquet", "tables", f"Reading {path.name}")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than {MAX_BYTES // 10**9} GB; take a sample of its rows.")
        with parquet.ParquetFile(path) as file:
            check_rows(path, file.metadata.num_rows, 0)
            classes = _class_names(path, file.schema_arrow.metadata or {})
            frame = file.read().to_pandas(integer_object_nulls=True)
    except (OSError, arrow.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"{path} cannot be read ({cause}); give a Parquet file.") from error
    if None not in frame.index.names:
        frame = frame.reset_index()
    columns = []
    for name, cells in in_memory.columns_of(frame):
        if name in classes:
            named = [_named(cell, classes[name], f"{path}, row {row}: {name}") for row, cell in enumerate(cells)]
            cells = in_memory.as_column(named)
        columns.append((name, cells))
    return columns, set(map(column_name, classes))


def _class_names(path: Path, metadata: Mapping[bytes, bytes]) -> dict[str, list[str]]:
    """Returns the class names that Hugging Face stored for each column of classes, or of lists of classes."""
    try:
        features = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features", {})
        classes = {}
        for name, feature in features.items():
            item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if item.get("_type") == "ClassLabel":
                classes[name] = list(item["names"])
    except (ValueError, AttributeError, LookupError, TypeError) as error:
        raise UserError(f"The class names in {path} cannot be read ({error!r}); write the file again.") from error
    return classes


def _named(cell: Cell, names: list[str], place: str) -> Cell:
    """Replaces class ids by their names. -1 is unknown, and so is a list that holds it."""
    if isinstance(cell, list | np.ndarray):
        tags = [_named(item, names, place) for item in cell]
        return None if None in tags else tags
    if isinstance(cell, str):
        return cell
    if cell is None or cell == -1:
        return None
    if not 0 <= cell < len(names):
        raise UserError(f"{place} is {cell}, but the file names only {len(names)} classes; write it again.")
    return names[int(cell)]
