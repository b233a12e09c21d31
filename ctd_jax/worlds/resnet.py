"""Pretrained ResNet-50 (He et al., 2016) as a frozen feature extractor, with Hugging Face's weights."""

from pathlib import Path
from typing import IO, Any

import flax.linen as nn
import jax
import numpy as np
from jax import Array
from PIL import Image

from ctd_jax.errors import UserError

FEATURES = 2048
DEPTHS = (3, 4, 6, 3)
RESIZE, CROP = 256, 224
MEAN, STD = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)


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


def find_weights(backbone: str) -> Path:
    """Returns model.safetensors from a local folder, or from the Hugging Face hub."""
    from huggingface_hub import hf_hub_download

    folder = Path(backbone).expanduser()
    if folder.is_dir():
        if not (folder / "model.safetensors").is_file():
            raise UserError(f"data.backbone is {backbone}, which holds no model.safetensors.")
        return folder / "model.safetensors"
    try:
        return Path(hf_hub_download(backbone, "model.safetensors"))
    except Exception as error:
        raise UserError(
            f"data.backbone is {backbone!r}, which is no folder and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}); give a folder that holds microsoft/resnet-50's model.safetensors."
        ) from error


def load_variables(path: Path) -> dict[str, Any]:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    wanted = jax.eval_shape(ResNet50().init, jax.random.key(0), np.zeros((1, CROP, CROP, 3), np.float32))
    try:
        weights = {name.removeprefix("resnet."): value for name, value in load_file(path).items()}
        variables = {"params": {name: _folded(weights, name) for name in wanted["params"]}}
    except (SafetensorError, KeyError) as error:
        raise UserError(f"{path} does not hold ResNet-50's weights ({error!r}); check data.backbone.") from error
    if jax.tree.map(np.shape, variables) != jax.tree.map(np.shape, wanted):
        raise UserError(f"{path} holds a ResNet of another size than ResNet-50; check data.backbone.")
    return variables


def _folded(weights: dict[str, np.ndarray], name: str) -> dict[str, np.ndarray]:
    norm = f"{name}.normalization"
    gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    return {
        "kernel": weights[f"{name}.convolution.weight"].transpose(2, 3, 1, 0) * gain,
        "bias": weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain,
    }


def prepare(file: Path | IO[bytes]) -> np.ndarray:
    """Resizes a photograph's short side to 256, crops the central 224×224 and normalises, as the model expects."""
    with Image.open(file) as opened:
        width, height = (RESIZE * side // min(opened.size) for side in opened.size)
        image = opened.convert("RGB").resize((width, height), Image.Resampling.BICUBIC)
    left, top = (width - CROP) // 2, (height - CROP) // 2
    return (np.asarray(image, np.float32)[top : top + CROP, left : left + CROP] / 255 - MEAN) / STD
