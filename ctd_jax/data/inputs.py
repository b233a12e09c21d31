"""Turns a user's objects into inputs for trained agents, using only what the run stored about its world."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from PIL import Image

from ctd_jax.data import in_memory
from ctd_jax.data.concepts import DataRecord
from ctd_jax.data.naming import find_concepts
from ctd_jax.data.readers import pictures
from ctd_jax.data.readers.collection import Pictures
from ctd_jax.data.readers.columns import IN_MEMORY, from_columns
from ctd_jax.data.readers.dataset import read_measurements
from ctd_jax.data.readers.measurements import standardised
from ctd_jax.errors import UserError
from ctd_jax.files import user_path

if TYPE_CHECKING:
    from ctd_jax.data.backbones.network import Network


UserObject: TypeAlias = Any  # An array, a picture, a path, or the names of concepts.
UserObjects: TypeAlias = Any  # A sequence of those, or a table of measurements.


def to_inputs(objects: UserObjects, data: DataRecord, backbone: str, missing: str = "auto") -> np.ndarray:
    """Prepares objects exactly as the run's world did.

    Args:
        objects: each is an array, a picture or its path, the path of a .npy array, or a list of concepts. Measurements
            are given as they were in the table, and may also be a DataFrame or a dict of columns.
        data: the `data` section of the run's results.
        backbone: the run's `data.backbone`, which is used if `data` names none.
        missing: the run's `data.missing`.

    Returns:
        `[objects, *input_shape]` inputs, in single precision unless the world's were whole numbers or booleans.
    """
    if "features" in data and in_memory.is_data(objects):
        columns = [(str(name), in_memory.as_column(values)) for name, values in objects.items()]
        *_, table = from_columns(IN_MEMORY, columns, "", data["features"]["names"])
        objects = read_measurements(table, data["features"]["names"], missing)
    if isinstance(objects, str | os.PathLike) or not hasattr(objects, "__len__") or not len(objects):
        raise UserError("Give a list of at least one object, even where there is only one.")
    shape, kind = tuple(data["input_shape"]), data["input_kind"]
    ranges = {pictures.BYTES: (0.0, 255.0)} | {depth: tuple(values) for depth, values in data.get("ranges", {}).items()}
    inputs = [_read_array(user_path(item)) if _names_an_array(item, kind) else item for item in objects]
    if kind == "concepts":
        inputs = [_one_hots(item, data["concepts"]) for item in inputs]
    elif kind == "pictures":
        inputs = _pictures(inputs, shape, ranges)
    elif kind == "photographs":
        inputs = _features(inputs, data.get("backbone", {"name": backbone}), ranges)
    for array in map(np.asarray, inputs):
        fits = array.shape == shape and array.dtype.kind in "biuf"
        if not fits or not (np.isfinite(array) | np.isnan(array) & ("features" in data)).all():
            raise UserError(f"These agents take {kind}: finite numbers of shape {shape} each, not {array.shape}.")
    if "features" in data:
        return standardised(np.array(inputs), data["features"])
    converted = np.array(inputs).astype(data.get("input_dtype", np.float32))
    if "input_dtype" in data and not np.array_equal(converted, inputs):
        raise UserError(f"These agents take values of the type {converted.dtype}, which some of these do not fit.")
    return converted


def _names_an_array(item: UserObject, kind: str) -> bool:
    """Tells the path of a .npy file from a concept whose name ends in .npy."""
    if not isinstance(item, str | os.PathLike) or Path(item).suffix != ".npy":
        return False
    return not (kind == "concepts" and isinstance(item, str) and "=" in item) or os.path.exists(user_path(item))


def _one_hots(item: UserObject, concepts: list[str]) -> UserObject:
    if isinstance(item, str) or any(isinstance(part, str) for part in np.ravel(item)):
        return np.isin(np.arange(len(concepts)), find_concepts(item, concepts))
    return item


def _pictures(objects: Sequence[UserObject], shape: tuple[int, ...], ranges: pictures.Ranges) -> list[UserObject]:
    """An array of the right shape within 0–1 is taken as it is, unless training read such values otherwise."""
    black, white = ranges.get(pictures.NUMBERS, (0, 1))

    def ready(item: UserObject) -> bool:
        if isinstance(item, str | os.PathLike | Image.Image) or black < 0 or white < 1:
            return False
        pixels = np.asarray(item)
        return pixels.shape == shape and pixels.dtype.kind == "f" and bool(0 <= pixels.min() <= pixels.max() <= 1)

    to_read = [number for number, item in enumerate(objects) if not ready(item)]
    fitted = dict(zip(to_read, _collected(objects, to_read).fitted(shape, ranges) / np.float32(255), strict=True))
    return [fitted.get(number, item) for number, item in enumerate(objects)]


def _features(objects: Sequence[UserObject], backbone: DataRecord, ranges: pictures.Ranges) -> list[UserObject]:
    """Passes pictures through the backbone. A vector is taken to be features already."""
    to_read = [
        n for n, item in enumerate(objects) if isinstance(item, str | os.PathLike | Image.Image) or np.ndim(item) > 1
    ]
    if not to_read:
        return list(objects)
    from ctd_jax.data.backbones.cache import features_of  # Only agents that see photographs load a network.

    collected = _collected(objects, to_read)
    collected.choose_ranges(ranges)
    features = dict(zip(to_read, features_of(collected, _network(**backbone)), strict=True))
    return [features.get(number, item) for number, item in enumerate(objects)]


@functools.lru_cache(1)
def _network(name: str, digest: str = "", whole: bool = False) -> "Network":
    """Loads a run's backbone from its record. A record without `whole` is of a run on central crops."""
    from ctd_jax.data.backbones import models, network

    model = models.find_model(name) if whole else models.find_model(name).cropping()
    if digest and model.digest != digest:
        raise UserError(f"The backbone {name} has changed since these agents were trained; restore it.")
    return network.Network(model)


def _collected(objects: Sequence[UserObject], numbers: list[int]) -> Pictures:
    paths = {number: user_path(objects[number]) for number in numbers if isinstance(objects[number], str | os.PathLike)}
    names = [str(objects[number]) if number in paths else f"Object {number + 1}" for number in numbers]
    return Pictures([paths[number] if number in paths else objects[number] for number in numbers], names)


def _read_array(path: Path) -> np.ndarray:
    try:
        return np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"{path} cannot be read ({error}); write it with numpy.save.") from error
