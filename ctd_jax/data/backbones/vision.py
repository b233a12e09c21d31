"""Turns pictures into features with a pretrained model."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ctd_jax.data.backbones.models import POOLED, PROCESSOR_FILES, STATES, Model
from ctd_jax.data.backbones.network import Network
from ctd_jax.data.media import PICTURES
from ctd_jax.data.readers.collection import Pictures, in_threads
from ctd_jax.data.readers.pictures import fitted_within, framed, is_blank, resized, warn_of_blanks

BATCH = 8
MAX_ASPECT = 16  # The ends of a more elongated picture are cut off before it is enlarged.
PLAIN_MODELS = ("resnet", "dinov2")  # Their processors do no more than `Preprocessing`, and nor do timm's.


class Preprocessing(NamedTuple):
    """Makes a square of `crop` pixels from a picture, and normalises it. The defaults are ResNet-50's.

    With `whole`, the square shows the whole picture in its proportions. Otherwise it is made as the model's own
    processor does, by resizing the short side to `resize` and keeping the middle. Some stored agents were trained on
    that.
    """

    resize: int = 256
    crop: int = 224
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    whole: bool = True

    def squared(self, image: Image.Image) -> Image.Image:
        if self.whole:
            return framed(fitted_within(image, self.crop, self.crop), self.crop, self.crop)
        if max(image.size) > MAX_ASPECT * min(image.size):
            image = _centre(image, *(min(side, 2 * min(image.size)) for side in image.size))
        width, height = (self.resize * side // min(image.size) for side in image.size)
        return _centre(resized(image, (width, height)), self.crop, self.crop)

    def normalised(self, image: Image.Image) -> np.ndarray:
        return (np.asarray(image, np.float32) / 255 - np.array(self.mean, "f")) / np.array(self.std, "f")


class PictureEncoder:
    """A pretrained model that reads pictures. Its weights are loaded on first use."""

    def __init__(self, model: Model, whole: bool = True) -> None:
        self._model, self.preprocessing = model, _preprocessing(model)._replace(whole=whole)
        self._is_plain = model.is_timm or model.config.get("model_type") in PLAIN_MODELS

    @functools.cached_property
    def digest(self) -> str:
        *steps, whole = self.preprocessing
        files = () if self._is_plain else ("config.json", *PROCESSOR_FILES)
        return self._model.digest((*steps, "whole") if whole else tuple(steps), *files)

    def encode(self, pictures: Pictures, rows: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        blanks: list[int] = []

        def squared(row: int) -> Image.Image:
            image = pictures.open(row).image(pictures.ranges)
            blanks.extend([row] * is_blank(image))
            return self.preprocessing.squared(image)

        squares = in_threads(squared, rows)
        for start in range(0, len(rows), BATCH):
            features = self._features(list(itertools.islice(squares, BATCH)))
            yield from zip(rows[start : start + BATCH], features, strict=True)
        warn_of_blanks([pictures.names[row] for row in sorted(blanks)], len(rows))

    def _features(self, squares: list[Image.Image]) -> np.ndarray:
        outputs = self._network(self._inputs(squares))
        if POOLED in outputs:
            return outputs[POOLED].reshape(len(squares), -1)
        states = outputs[STATES]
        if states.ndim == 4:
            return states.mean(axis=(2, 3))
        # A ViT that was trained to classify has no pooler, and its classifier reads the first token.
        return states[:, 0] if self._network.lacks_pooler else states.mean(axis=1)

    def _inputs(self, squares: list[Image.Image]) -> Mapping[str, np.ndarray]:
        if self._is_plain:
            return {"pixel_values": np.stack(list(map(self.preprocessing.normalised, squares))).transpose(0, 3, 1, 2)}
        processor = self._processor
        with self._network.refusing():
            return processor(squares, do_resize=False, do_center_crop=False, return_tensors="pt")

    @functools.cached_property
    def _network(self) -> Network:
        return Network(self._model, PICTURES)

    @functools.cached_property
    def _processor(self) -> Any:
        return self._network.preprocessor("AutoImageProcessor")


def _preprocessing(model: Model) -> Preprocessing:
    """Reads the size of a model's pictures, and the mean and spread of their colours."""
    usual = Preprocessing()
    if model.is_timm:
        stated = model.config["pretrained_cfg"]
        side = stated["input_size"][-1]
        return Preprocessing(side, side, tuple(stated["mean"]), tuple(stated["std"]))
    if not (stated := model.processor):
        return usual
    side = _side(stated.get("size")) or _side(model.config.get("image_size")) or usual.crop
    if stated.get("crop_pct"):
        resize, crop = int(side / stated["crop_pct"]), side
    else:
        resize, crop = side, (stated.get("do_center_crop", True) and _side(stated.get("crop_size"))) or side
    if not stated.get("do_normalize", True):
        return Preprocessing(resize, crop, (0, 0, 0), (1, 1, 1))
    mean, std = stated.get("image_mean") or usual.mean, stated.get("image_std") or usual.std
    return Preprocessing(resize, crop, tuple(np.ravel(mean).tolist()), tuple(np.ravel(std).tolist()))


def _side(size: int | list[int] | Mapping[str, int] | None) -> int | None:
    if isinstance(size, Mapping):
        return size.get("shortest_edge") or size.get("height")
    return size[0] if isinstance(size, list) else size


def _centre(image: Image.Image, width: int, height: int) -> Image.Image:
    left, top = (image.width - width) // 2, (image.height - height) // 2
    return image.crop((left, top, left + width, top + height))
