"""Turns a user's objects into what a trained agent saw in its world, given only the run's record of that world."""

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from ctd_jax.data import in_memory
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


def to_inputs(objects: Any, data: Mapping[str, Any], backbone: str, missing: str = "auto") -> np.ndarray:
    """Each of `objects` is an array, a picture or its path, the path of a .npy array, or a list of concepts.

    Measurements are given as they were in the table, and may also be a DataFrame or a dict of columns.
    """
    if "features" in data and in_memory.is_data(objects):
        columns = [(str(name), in_memory.as_column(own)) for name, own in objects.items()]
        *_, table = from_columns(IN_MEMORY, columns, "", data["features"]["names"])
        objects = read_measurements(table, data["features"]["names"], missing)
    if isinstance(objects, str | os.PathLike) or not hasattr(objects, "__len__") or not len(objects):
        raise UserError("Give a list of at least one object, even where there is only one.")
    shape, kind = tuple(data["input_shape"]), data["input_kind"]
    ranges = {pictures.BYTES: (0.0, 255.0)} | {depth: tuple(own) for depth, own in data.get("ranges", {}).items()}
    inputs = [_read_array(user_path(one)) if _names_an_array(one, kind) else one for one in objects]
    if kind == "concepts":
        inputs = [_one_hots(one, data["concepts"]) for one in inputs]
    elif kind == "pictures":
        inputs = _pictures(inputs, shape, ranges)
    elif kind == "photographs":
        inputs = _features(inputs, data.get("backbone", {"name": backbone}), ranges)
    for array in map(np.asarray, inputs):
        fits = array.shape == shape and array.dtype.kind in "biuf"
        if not fits or not (np.isfinite(array) | np.isnan(array) & ("features" in data)).all():
            raise UserError(f"These agents take {kind}: finite numbers of shape {shape} each, not {array.shape}.")
    return standardised(np.array(inputs), data["features"]) if "features" in data else np.array(inputs, np.float32)


def _names_an_array(one: Any, kind: str) -> bool:
    """A concept may end in .npy too."""
    if not isinstance(one, str | os.PathLike) or Path(one).suffix != ".npy":
        return False
    return not (kind == "concepts" and isinstance(one, str) and "=" in one) or os.path.exists(user_path(one))


def _one_hots(one: Any, concepts: list[str]) -> Any:
    if isinstance(one, str) or any(isinstance(part, str) for part in np.ravel(one)):
        return np.isin(np.arange(len(concepts)), find_concepts(one, concepts))
    return one


def _pictures(objects: Sequence[Any], shape: tuple[int, ...], ranges: pictures.Ranges) -> list[Any]:
    """An array of the right shape within 0–1 is taken as it is, unless training read such values otherwise."""
    black, white = ranges.get(pictures.NUMBERS, (0, 1))

    def ready(one: Any) -> bool:
        if isinstance(one, str | os.PathLike | Image.Image) or black < 0 or white < 1:
            return False
        pixels = np.asarray(one)
        return pixels.shape == shape and pixels.dtype.kind == "f" and bool(0 <= pixels.min() <= pixels.max() <= 1)

    rest = [number for number, one in enumerate(objects) if not ready(one)]
    fitted = dict(zip(rest, _collected(objects, rest).fitted(shape, ranges) / np.float32(255), strict=True))
    return [fitted.get(number, one) for number, one in enumerate(objects)]


def _features(objects: Sequence[Any], backbone: Mapping[str, Any], ranges: pictures.Ranges) -> list[Any]:
    """A vector is taken for features already."""
    rest = [n for n, one in enumerate(objects) if isinstance(one, str | os.PathLike | Image.Image) or np.ndim(one) > 1]
    if not rest:
        return list(objects)
    from ctd_jax.data.backbones.cache import features_of  # Only agents that see photographs load a network.

    collected = _collected(objects, rest)
    collected.choose_ranges(ranges)
    features = dict(zip(rest, features_of(collected, _network(**backbone)), strict=True))
    return [features.get(number, one) for number, one in enumerate(objects)]


@functools.lru_cache(1)
def _network(name: str, digest: str = "", whole: bool = False) -> "Network":
    """Takes what a run says of its backbone. One that does not say `whole` was trained on central crops."""
    from ctd_jax.data.backbones import models, network

    model = models.find_model(name) if whole else models.find_model(name).cropping()
    if digest and model.digest != digest:
        raise UserError(f"The backbone {name} has changed since these agents were trained; restore it.")
    return network.Network(model)


def _collected(objects: Sequence[Any], numbers: list[int]) -> Pictures:
    paths = {number: user_path(objects[number]) for number in numbers if isinstance(objects[number], str | os.PathLike)}
    names = [str(objects[number]) if number in paths else f"Object {number + 1}" for number in numbers]
    return Pictures([paths.get(number, objects[number]) for number in numbers], names)


def _read_array(path: Path) -> np.ndarray:
    try:
        return np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"{path} cannot be read ({error}); write it with numpy.save.") from error
