"""Turns a user's objects into what a trained agent saw in its world, given only the run's record of that world."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from PIL import Image

from ctd_jax.errors import UserError
from ctd_jax.files import user_path
from ctd_jax.worlds.naming import find_concepts
from ctd_jax.worlds.readers import pictures


def to_inputs(objects: Any, data: Mapping[str, Any], backbone: str) -> np.ndarray:
    """`objects` is a sequence. Each is an array, the path of a picture or of a .npy array, or a list of concepts."""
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
        inputs = _features(inputs, backbone, ranges)
    for array in map(np.asarray, inputs):
        if array.shape != shape or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise UserError(f"These agents take {kind}: finite numbers of shape {shape} each, not {array.shape}.")
    return np.array(inputs, np.float32)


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
    names = [str(objects[n]) if isinstance(objects[n], str | os.PathLike) else f"Object {n + 1}" for n in rest]

    def picture(index: int) -> pictures.Picture:
        one = objects[rest[index]]
        if isinstance(one, str | os.PathLike):
            return pictures.open_picture(user_path(one), max(shape))
        if isinstance(one, Image.Image):
            return pictures.from_image(one, names[index])
        return pictures.from_array(np.asarray(one), names[index])

    fitted = dict(zip(rest, pictures.fit_pictures(picture, names, shape, ranges)[0] / np.float32(255), strict=True))
    return [fitted.get(number, one) for number, one in enumerate(objects)]


def _features(objects: Sequence[Any], backbone: str, ranges: pictures.Ranges) -> list[Any]:
    paths = {number: user_path(one) for number, one in enumerate(objects) if isinstance(one, str | os.PathLike)}
    if not paths:
        return list(objects)
    from ctd_jax.worlds.backbones import resnet  # Only agents that see photographs load the network.

    opened = map(pictures.open_picture, paths.values())
    ranges = pictures.choose_ranges(((one.depth, one.extremes()) for one in opened), ranges)
    network, variables = jax.jit(resnet.ResNet50().apply), resnet.load_variables(resnet.find_weights(backbone))
    features = {n: np.asarray(network(variables, resnet.prepare(path, ranges)[None]))[0] for n, path in paths.items()}
    return [features.get(number, one) for number, one in enumerate(objects)]


def _read_array(path: Path) -> np.ndarray:
    try:
        return np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"{path} cannot be read ({error}); write it with numpy.save.") from error
