"""Turns a user's objects into what a trained agent saw in its world, given only the run's record of that world."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from PIL import Image

from ctd_jax.errors import UserError, suggest
from ctd_jax.worlds import resnet
from ctd_jax.worlds.pictures import as_bytes, fitted, read_picture


def to_inputs(objects: Any, data: Mapping[str, Any], backbone: str) -> np.ndarray:
    """`objects` is a sequence. Each is an array, the path of a picture or of a .npy array, or a list of concepts."""
    if isinstance(objects, str | os.PathLike) or not hasattr(objects, "__len__") or not len(objects):
        raise UserError("Give a list of at least one object, even where there is only one.")
    shape, kind = tuple(data["input_shape"]), data["input_kind"]
    inputs = []
    for one in objects:
        if isinstance(one, str | os.PathLike) and Path(one).suffix == ".npy":
            one = _read_array(Path(one))
        if kind == "concepts" and (isinstance(one, str) or any(isinstance(part, str) for part in np.ravel(one))):
            one = _one_hots(
                [name.strip() for name in one.split(",")] if isinstance(one, str) else one, data["concepts"]
            )
        elif kind == "pictures":
            one = _picture(one, shape)
        elif kind == "photographs" and isinstance(one, str | os.PathLike):
            one = _features(Path(one), backbone)
        array = np.asarray(one)
        if array.shape != shape or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise UserError(f"These agents take {kind}: finite numbers of shape {shape} each, not {array.shape}.")
        inputs.append(array)
    return np.array(inputs, np.float32)


def _one_hots(names: Any, concepts: list[str]) -> np.ndarray:
    for name in names:
        if name not in concepts:
            raise UserError(f"{name!r} is not a concept of this run, as {concepts[0]!r} is.{suggest(name, concepts)}")
    return np.isin(concepts, names)


def _picture(one: Any, shape: tuple[int, ...]) -> np.ndarray:
    """An array of the right shape within 0–1 is taken as it is."""
    if isinstance(one, str | os.PathLike):
        return read_picture(Path(one), shape) / np.float32(255)
    if not isinstance(one, Image.Image):
        pixels = np.asarray(one)
        if pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (1,), (3,), (4,)) or not np.isfinite(pixels).all():
            raise UserError(f"A picture is finite numbers of shape [height, width, channels], not {pixels.shape}.")
        if pixels.shape == shape and pixels.dtype.kind == "f" and 0 <= pixels.min() <= pixels.max() <= 1:
            return pixels
        one = Image.fromarray(as_bytes(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels))
    return fitted(one, shape) / np.float32(255)


def _features(path: Path, backbone: str) -> np.ndarray:
    try:
        pixels = resnet.prepare(path)
    except OSError as error:
        raise UserError(f"The picture {path} cannot be read ({error}).") from error
    network = jax.jit(resnet.ResNet50().apply)
    return np.asarray(network(resnet.load_variables(resnet.find_weights(backbone)), pixels[None]))[0]


def _read_array(path: Path) -> np.ndarray:
    try:
        return np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"{path} cannot be read ({error}); write it with numpy.save.") from error
