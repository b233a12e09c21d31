"""Pretrained ResNet-50 (He et al., 2016) as a frozen feature extractor, with Hugging Face's weights."""

from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
from jax import Array

from ctd_jax.data.backbones.models import Forward, Model, Preprocessing, Weights
from ctd_jax.errors import UserError

DEPTHS = (3, 4, 6, 3)


class ResNet50(nn.Module):
    """Layers carry the names of the published weights. Each batch norm is folded into its convolution."""

    @nn.compact
    def __call__(self, images: Array) -> Array:
        def convolve(maps: Array, name: str, channels: int, size: int = 1, stride: int = 1) -> Array:
            precision = jax.lax.Precision.HIGHEST
            return nn.Conv(channels, (size, size), stride, padding=size // 2, precision=precision, name=name)(maps)

        maps = nn.relu(convolve(images, "embedder.embedder", 64, size=7, stride=2))
        maps = nn.max_pool(maps, (3, 3), strides=(2, 2), padding=((1, 1), (1, 1)))
        for stage, depth in enumerate(DEPTHS):
            width = 64 * 2**stage
            for block in range(depth):
                name, stride = f"encoder.stages.{stage}.layers.{block}", 2 if stage and not block else 1
                shortcut = maps if block else convolve(maps, f"{name}.shortcut", 4 * width, stride=stride)
                maps = nn.relu(convolve(maps, f"{name}.layer.0", width))
                maps = nn.relu(convolve(maps, f"{name}.layer.1", width, size=3, stride=stride))
                maps = nn.relu(convolve(maps, f"{name}.layer.2", 4 * width) + shortcut)
        return maps.mean(axis=(1, 2))


def load(model: Model) -> tuple[Forward, Weights]:
    """Returns a function from weights and `[n, side, side, 3]` images to their pooled features, and the weights."""
    return ResNet50().apply, load_variables(model.weights)


def load_variables(path: Path) -> Weights:
    """Reads model.safetensors as the variables of `ResNet50`."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    side = Preprocessing().crop
    wanted = jax.eval_shape(ResNet50().init, jax.random.key(0), np.zeros((1, side, side, 3), np.float32))
    try:
        weights = {name.removeprefix("resnet."): value for name, value in load_file(path).items()}
        variables = {"params": {name: _folded(weights, name) for name in wanted["params"]}}
    except (SafetensorError, KeyError) as error:
        raise UserError(f"{path} does not hold ResNet-50's weights ({error!r}); check data.backbone.") from error
    deeper = any(
        f"encoder.stages.{n}.layers.{depth}.layer.0.convolution.weight" in weights for n, depth in enumerate(DEPTHS)
    )
    if deeper or jax.tree.map(np.shape, variables) != jax.tree.map(np.shape, wanted):
        raise UserError(f"{path} holds a ResNet of another size than ResNet-50; check data.backbone.")
    return variables


def _folded(weights: dict[str, np.ndarray], name: str) -> dict[str, np.ndarray]:
    norm = f"{name}.normalization"
    gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    return {
        "kernel": weights[f"{name}.convolution.weight"].transpose(2, 3, 1, 0) * gain,
        "bias": weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain,
    }
