"""A pretrained model, ready to turn pictures into features."""

import functools
import itertools
from collections.abc import Callable, Iterable

import jax
import numpy as np
from PIL import Image

from ctd_jax.data.backbones import dinov2, resnet
from ctd_jax.data.backbones.models import Forward, Model, Weights

BATCH = 8
LOADERS: dict[str, Callable[[Model], tuple[Forward, Weights]]] = {"resnet": resnet.load, "dinov2": dinov2.load}


class Network:
    """Runs a pretrained model. Its weights are loaded on first use."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def features(self, squares: Iterable[Image.Image]) -> np.ndarray:
        """Returns `[pictures, size]`. The device works on one batch while the next is read."""
        (forward, weights), preprocessing = self._loaded, self.model.preprocessing
        images, parts, count = map(preprocessing.normalised, squares), list[jax.Array](), 0
        while batch := list(itertools.islice(images, BATCH)):
            count += len(batch)
            jax.block_until_ready(parts[-2:-1])
            with jax.default_matmul_precision("highest"):
                padded = np.stack(batch + batch[-1:] * (BATCH - len(batch)))  # One shape, so one compilation.
                parts.append(forward(weights, padded))
        return np.concatenate(parts)[:count]

    @functools.cached_property
    def _loaded(self) -> tuple[Forward, Weights]:
        forward, weights = LOADERS[self.model.config["model_type"]](self.model)
        return jax.jit(forward), jax.device_put(weights)
