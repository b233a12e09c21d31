"""Turns a user's objects into inputs for trained agents, using only what the run stored about its world."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from ctd_jax.data import in_memory
from ctd_jax.data.concepts import DataRecord
from ctd_jax.data.media import BY_INPUT_KIND, SOUNDS, TEXTS, Medium
from ctd_jax.data.naming import find_concepts
from ctd_jax.data.readers import pictures
from ctd_jax.data.readers.cells import text_of
from ctd_jax.data.readers.collection import Pictures
from ctd_jax.data.readers.input_columns import Media
from ctd_jax.data.readers.measurements import standardised
from ctd_jax.data.readers.new_objects import read_new_objects
from ctd_jax.data.readers.sounds import Sounds
from ctd_jax.data.readers.texts import Texts
from ctd_jax.errors import UserError
from ctd_jax.files import user_path
from ctd_jax.settings import DataSettings

UserObject: TypeAlias = Any  # An array, a text, a picture, a sound, a path, or the names of concepts.
UserObjects: TypeAlias = Any  # A sequence of those, or a table.


def to_inputs(objects: UserObjects, data: DataRecord, settings: DataSettings) -> np.ndarray:
    """Prepares objects exactly as the run's world did.

    Args:
        objects: each is an array, a text, a picture, a sound, a path, or a list of concepts. Measurements are given as
            they were in the table. A DataFrame or a dict of columns stands for its rows.
        data: the `data` section of the run's results.
        settings: the `data` section of its config.

    Returns:
        `[objects, *input_shape]` inputs, in single precision unless the world's were whole numbers or booleans.
    """
    if in_memory.is_data(objects):
        objects = read_new_objects(objects, data, settings).objects
    if isinstance(objects, str | os.PathLike) or not hasattr(objects, "__len__") or not len(objects):
        raise UserError("Give a list of at least one object, even where there is only one.")
    shape, kind = tuple(data["input_shape"]), data["input_kind"]
    ranges = {pictures.BYTES: (0.0, 255.0)} | {depth: tuple(values) for depth, values in data.get("ranges", {}).items()}
    inputs = [read_array(user_path(item)) if _names_an_array(item, kind) else item for item in objects]
    if kind == "concepts":
        inputs = [_one_hots(item, data["concepts"]) for item in inputs]
    elif kind == "pictures":
        inputs = _pictures(inputs, shape, ranges)
    elif kind in BY_INPUT_KIND:
        inputs = _features(inputs, BY_INPUT_KIND[kind], data.get("backbone", {"name": settings.backbone}), ranges)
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
    """Tells the path of a .npy file from a concept or a text that ends in .npy."""
    if kind == TEXTS.input_kind or not isinstance(item, str | os.PathLike) or Path(item).suffix != ".npy":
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
    fitted = dict(
        zip(to_read, Pictures(*_collected(objects, to_read)).fitted(shape, ranges) / np.float32(255), strict=True)
    )
    return [fitted.get(number, item) for number, item in enumerate(objects)]


def _features(
    objects: Sequence[UserObject], medium: Medium, backbone: DataRecord, ranges: pictures.Ranges
) -> list[UserObject]:
    """Passes pictures, sounds or texts through the backbone. A vector is taken to be features already."""
    unread = str | bytes | os.PathLike | Image.Image | Mapping
    to_read = [n for n, item in enumerate(objects) if isinstance(item, unread) or np.ndim(item) != 1]
    if not to_read:
        return list(objects)
    from ctd_jax.data.backbones import cache, encoders  # Only agents that see features need these.

    collected: Media
    if medium == TEXTS:
        collected = _texts(objects, to_read)
    elif medium == SOUNDS:
        collected = Sounds(*_collected(objects, to_read))
    else:
        collected = Pictures(*_collected(objects, to_read))
        collected.choose_ranges(ranges)
    encoded = cache.features_of(collected, encoders.stored_encoder(medium, **backbone))
    features = dict(zip(to_read, encoded, strict=True))
    return [features.get(number, item) for number, item in enumerate(objects)]


def _texts(objects: Sequence[UserObject], numbers: list[int]) -> Texts:
    for number in numbers:
        if not isinstance(objects[number], str) or not text_of(objects[number]):
            raise UserError(f"Object {number + 1} is {objects[number]!r:.60}, but these agents take texts.")
    return Texts([objects[number].strip() for number in numbers], [f"object {number + 1}" for number in numbers])


def _collected(objects: Sequence[UserObject], numbers: list[int]) -> tuple[list[UserObject], list[str]]:
    """Returns some of the pictures or sounds, and their names."""
    paths = {number: user_path(objects[number]) for number in numbers if isinstance(objects[number], str | os.PathLike)}
    names = [str(objects[number]) if number in paths else f"Object {number + 1}" for number in numbers]
    return [paths[number] if number in paths else objects[number] for number in numbers], names


def read_array(path: Path) -> np.ndarray:
    try:
        return np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"{path} cannot be read ({error}); write it with numpy.save.") from error
