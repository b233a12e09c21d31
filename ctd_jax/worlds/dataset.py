"""Reads a user's objects from a table or from arrays: their attributes, and their pictures or features if any."""

import json
import zipfile
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ctd_jax.errors import UserError, suggest
from ctd_jax.settings import DataSettings
from ctd_jax.table import Table, column_name, read_table
from ctd_jax.worlds.pictures import as_bytes, fitted, read_picture

MAX_ROWS = 1_000_000
MAX_INPUT_BYTES = 8 * 10**9


class Dataset(NamedTuple):
    """`inputs` is called once the attributes have passed their checks. It gives byte images, or float features."""

    attributes: dict[str, list[str]]
    inputs: Callable[[], np.ndarray] | None


def read_dataset(data: DataSettings) -> Dataset:
    if not data.source:
        raise UserError("The world custom needs your objects; give --config.data.source=objects.csv, or an .npz file.")
    path = Path(data.source).expanduser()
    return _from_arrays(path, data) if path.suffix.lower() == ".npz" else _from_table(read_table(path), data)


def _from_table(table: Table, data: DataSettings) -> Dataset:
    _check_size(table.path, len(table.lines), 3 * data.image_size**2 if "image" in table.columns else 0)
    columns = {}
    names = _chosen(table.path, [name for name in table.columns if name != "image"], data)
    for name in (*names, *({"image"} & table.columns.keys())):
        values = table.columns[name]
        columns[name] = [value.strip() if isinstance(value, str) else json.dumps(value) for value in values]
        for row, value in enumerate(values):
            if value is None or not columns[name][row]:
                raise table.error(row, f"{name} is empty; fill it in, remove the row, or set data.attributes.")
    paths = columns.pop("image", None)
    if paths is None:
        return Dataset(columns, None)

    def picture(row: int) -> np.ndarray:
        try:
            return read_picture(
                table.path.parent / paths[row].replace("\\", "/"), (data.image_size, data.image_size, 3)
            )
        except UserError as error:
            raise table.error(row, f"{error} Paths are relative to the table.") from error

    def pictures() -> np.ndarray:
        with ThreadPoolExecutor() as pool:
            return np.stack(list(pool.map(picture, range(len(paths)))))

    return Dataset(columns, pictures)


def _from_arrays(path: Path, data: DataSettings) -> Dataset:
    arrays = _load_arrays(path)
    given = [name for name in ("images", "image", "features") if name in arrays]
    if len(given) > 1:
        raise UserError(f"{path} holds both {given[0]} and {given[1]}; keep one.")
    inputs = arrays.pop(given[0]) if given else None
    if "attributes" in arrays and arrays["attributes"].ndim == 2:
        matrix = arrays.pop("attributes").T
        names = arrays.pop("attribute_names", np.char.add("attribute ", np.arange(1, len(matrix) + 1).astype(str)))
        if names.shape != (len(matrix),) or len(set(map(column_name, _texts(names)))) != len(matrix):
            raise UserError(f"attribute_names in {path} must hold {len(matrix)} different names, one per attribute.")
        arrays |= dict(zip(map(column_name, _texts(names)), matrix, strict=True))
    columns = {name: arrays[name] for name in _chosen(path, list(arrays), data)}
    count = len(np.atleast_1d(next(iter(columns.values())) if inputs is None else inputs))
    _check_size(path, count, 3 * data.image_size**2 if given and given != ["features"] else 0)
    for name, values in columns.items():
        if values.shape != (count,) or not count:
            raise UserError(
                f"{name} in {path} has shape {values.shape}, but an attribute needs one value for each of {count} "
                "objects. Name inputs images or features, or pick the attributes with data.attributes."
            )
        if values.dtype.kind == "f" and np.isnan(values).any():
            raise UserError(f"{name} in {path} is NaN for object {np.isnan(values).argmax()}; fill it in.")
    attributes = {name: _texts(values) for name, values in columns.items()}
    if inputs is None:
        return Dataset(attributes, None)
    if inputs.dtype.kind not in "biuf" or not inputs.size or not np.isfinite(inputs).all():
        raise UserError(f"{given[0]} in {path} must hold finite numbers.")
    if given == ["features"]:
        return Dataset(attributes, lambda: inputs.reshape(count, -1).astype(np.float32))
    return Dataset(attributes, lambda: _resized(path, inputs, data.image_size))


def _load_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size <= MAX_INPUT_BYTES:
            with np.load(path, allow_pickle=False) as arrays:
                return {column_name(name): np.asarray(arrays[name]) for name in arrays}
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"{path} cannot be read ({error}). Write it with numpy.savez, from arrays of numbers or of str."
        ) from error
    raise UserError(f"{path} holds {size / 1e9:.1f} GB, and the limit is {MAX_INPUT_BYTES // 10**9}; take a sample.")


def _resized(path: Path, images: np.ndarray, size: int) -> np.ndarray:
    if images.ndim == 4 and images.shape[1] in (1, 3) and images.shape[3] > 4:
        images = images.transpose(0, 2, 3, 1)
    if images.ndim == 4 and images.shape[3] == 1:
        images = images[..., 0]
    if images.ndim not in (3, 4) or images.shape[3:] not in ((), (3,), (4,)):
        raise UserError(f"The images in {path} have shape {images.shape}; give [objects, height, width, channels].")
    return np.stack([fitted(Image.fromarray(image), (size, size, 3)) for image in as_bytes(images)])


def _chosen(path: Path, names: list[str], data: DataSettings) -> list[str]:
    wanted = list(dict.fromkeys(map(column_name, data.attributes.split(",")))) if data.attributes else names
    for name in wanted:
        if name not in names:
            raise UserError(f"data.attributes names {name!r}, but {path} has {', '.join(names)}.{suggest(name, names)}")
    if not wanted:
        raise UserError(f"{path} has no attribute; add a column that says something of each object.")
    return wanted


def _check_size(path: Path, rows: int, bytes_each: int) -> None:
    if rows > MAX_ROWS:
        raise UserError(f"{path} has {rows:,} objects, and the limit is {MAX_ROWS:,}; take a sample.")
    if rows * bytes_each > MAX_INPUT_BYTES:
        raise UserError(
            f"The {rows:,} pictures of {path} would take {rows * bytes_each / 1e9:.1f} GB, and the limit is "
            f"{MAX_INPUT_BYTES // 10**9}; lower data.image_size or take a sample."
        )


def _texts(values: np.ndarray) -> list[str]:
    listed: list[Any] = values.tolist()
    return [value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value) for value in listed]
