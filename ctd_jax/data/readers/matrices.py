"""Gives each column of a matrix of labels a name, as in the arrays of dSprites and 3D Shapes."""

from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from ctd_jax.data.spelling import column_name
from ctd_jax.errors import UserError

METADATA = "metadata"
MAX_LEVELS = 100  # A factor with more values is a measurement.
DSPRITES = ("color", "shape", "scale", "orientation", "pos_x", "pos_y")
SHAPES_3D = ("floor_hue", "wall_hue", "object_hue", "scale", "shape", "orientation")
_SHAPES_3D_BOUNDS = np.array([(0, 1), (0, 1), (0, 1), (0.75, 1.25), (0, 3), (-30, 30)])

T = TypeVar("T")


class Unpacked(NamedTuple):
    """`factors` are the columns whose numbers stand for a few levels, and are no measurements."""

    arrays: dict[str, np.ndarray]
    factors: list[str]
    notes: list[str]


def by_name(path: Path, pairs: list[tuple[str, T]]) -> dict[str, T]:
    """Turns pairs into a dict with normalised column names, and refuses a name that occurs twice."""
    named: dict[str, T] = {}
    for key, value in pairs:
        if (name := column_name(key)) in named:
            raise UserError(f"{path} has two arrays or attributes named {name!r}; give them different names.")
        named[name] = value
    return named


def unpack_matrices(path: Path, arrays: dict[str, np.ndarray]) -> Unpacked:
    """Replaces a matrix of labels by one named array for each of its columns.

    Args:
        path: names the source in errors.
        arrays: an archive's arrays, without the inputs.

    Returns:
        The new arrays, the names of the factors among them, and notes for the user.
    """
    arrays, notes = dict(arrays), []
    if METADATA in arrays and arrays[METADATA].ndim == 0:
        del arrays[METADATA]
        notes.append(f"{METADATA} is passed over unread.")
    if "latents_classes" in arrays and arrays.pop("latents_values", None) is not None:
        notes.append("latents_values is left out, since latents_classes has the same factors.")
    for source in ("attributes", "latents_classes", "latents_values", "labels"):
        if source in arrays and arrays[source].ndim == 2:
            break
    else:
        return Unpacked(arrays, [], notes)

    matrix = arrays.pop(source)
    if "attribute_names" in arrays:
        names = list(np.atleast_1d(arrays.pop("attribute_names")).astype(str).ravel())
        if len(names) != matrix.shape[1]:
            raise UserError(
                f"attribute_names in {path} must hold {matrix.shape[1]} different names, one per attribute."
            )
    elif source == "labels" and _is_one_hot(matrix):
        matrix, names = matrix.argmax(axis=1)[:, None], [source]
        notes.append("labels has a single 1 in each row, whose place is the class.")
    else:
        names = _usual_names(source, matrix)
        notes.append(f"The columns of {source} are called {', '.join(names)}. attribute_names gives others.")
    columns, factors = [], []
    for name, column in zip(names, matrix.T, strict=True):
        if source != "attributes" and column.dtype.kind in "iuf" and _has_levels(column):
            column = _as_levels(column)
            factors.append(column_name(name))
        columns.append((str(name), column))
    return Unpacked(by_name(path, [*arrays.items(), *columns]), factors, notes)


def _is_one_hot(matrix: np.ndarray) -> bool:
    if matrix.dtype.kind not in "biuf" or matrix.shape[1] < 2:
        return False
    return bool(np.isin(matrix, (0, 1)).all() and (matrix.sum(axis=1) == 1).all())


def _usual_names(source: str, matrix: np.ndarray) -> list[str]:
    """The two benchmarks' names are given only to numbers that could be theirs."""
    count = matrix.shape[1]
    if count == 6 and len(matrix) and matrix.dtype.kind in "iuf":
        if source.startswith("latents") and np.ptp(matrix[:, 0]) == 0:
            return list(DSPRITES)
        low, high = _SHAPES_3D_BOUNDS.T
        if source == "labels" and matrix.dtype.kind == "f" and ((low <= matrix) & (matrix <= high)).all():
            return list(SHAPES_3D)
    if source == "labels" and count == 1:
        return [source]
    stem = source.partition("_")[0].removesuffix("s")
    return [f"{stem} {number}" for number in range(1, count + 1)]


def _has_levels(column: np.ndarray) -> bool:
    count = len(np.unique(column))
    if column.dtype.kind != "f":
        return bool(len(column)) and column.min() >= 0
    return count <= MAX_LEVELS and count < len(column)


def _as_levels(column: np.ndarray) -> np.ndarray:
    """Writes 0.30000000000000004 as 0.3, unless that would join two levels."""
    if column.dtype.kind != "f":
        return column
    levels, places = np.unique(column, return_inverse=True)
    texts = ["" if np.isnan(level) else f"{level:.6g}" for level in levels]
    return np.array(texts)[places] if len(set(texts)) == len(texts) else column
