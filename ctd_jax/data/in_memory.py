"""Data that a program gives in place of a file. A config holds only their name, which is a digest of their content."""

import hashlib
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from ctd_jax.errors import UserError

Frame: TypeAlias = Any  # A DataFrame, or a mapping from names to columns.
Column: TypeAlias = Any  # A pandas Series, an array or a list.
Columns: TypeAlias = list[tuple[str, np.ndarray]]  # Each one's name and cells.

PREFIX = "memory:"
_registered: dict[str, Columns] = {}


def is_data(value: object) -> bool:
    """Tells whether a value is a DataFrame or a mapping from names to columns."""
    return isinstance(value, Mapping) or (hasattr(value, "columns") and hasattr(value, "items"))


def register_dataset(data: Frame) -> str:
    """Keeps data in memory for as long as the process lives, so that a config can refer to them.

    Args:
        data: a DataFrame, or a mapping from names to columns.

    Returns:
        The value to give to `data.source`.
    """
    if not is_data(data):
        raise UserError(f"The data are a {type(data).__name__}; give a DataFrame, or a dict from names to columns.")
    columns, digest = columns_of(data), hashlib.sha256()
    for name, values in columns:
        digest.update(repr(name).encode())
        _hash_into(digest, values)
    _registered[source := PREFIX + digest.hexdigest()[:16]] = columns
    return source


def registered_dataset(source: str) -> Columns:
    if source not in _registered:
        raise UserError(
            f"data.source is {source}: data that a program gave in memory, and that this process lacks. Give them "
            "again, as in ctd_jax.run(config, workdir, data=frame). A sweep needs them in a file."
        )
    return _registered[source]


def columns_of(data: Frame) -> Columns:
    """Lists the columns. A DataFrame's index is one too, unless it only numbers the rows."""
    if isinstance(data, np.lib.npyio.NpzFile):
        raise UserError("The data are an open .npz file; give its path as data.source.")
    columns = [(str(name), as_column(values)) for name, values in data.items()]
    index = getattr(data, "index", None)
    if index is not None and index.dtype.kind not in "iu":
        name = "row index" if "index" in data else "index"
        columns.insert(0, (name, as_column(list(map(str, index)))))
    return columns


def as_column(values: Column) -> np.ndarray:
    """Leaves an array as it is. Other cells keep their types, and pandas' marks for a missing value become None."""
    if hasattr(values, "isna") and values.ndim == 1:
        return values.to_numpy(object, copy=True, na_value=None)
    if isinstance(values, list | tuple | range):
        return np.fromiter(values, object, len(values))
    return np.asarray(values)


def _hash_into(digest: "hashlib._Hash", value: object) -> None:
    if isinstance(value, Image.Image):
        digest.update(repr((value.mode, value.size, value.getpalette())).encode() + value.tobytes())
    elif isinstance(value, Mapping) and "array" in value:  # A sound, whose repr would show only a few samples.
        digest.update(repr(value.get("sampling_rate")).encode())
        _hash_into(digest, np.asarray(value["array"]))
    elif not isinstance(value, np.ndarray):
        digest.update(repr(value).encode())
    elif value.dtype == object:
        for cell in value.ravel():
            _hash_into(digest, cell)
    else:
        digest.update(repr((value.dtype.str, value.shape)).encode())
        digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
