"""Pretrained DINOv2 (Oquab et al., 2023) as a frozen feature extractor, with Hugging Face's weights."""

import functools
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.data.backbones.models import Forward, Model, Weights
from ctd_jax.errors import UserError

CUBIC = -0.75  # PyTorch's bicubic kernel. JAX's and Pillow's is -0.5.


def load(model: Model) -> tuple[Forward, Weights]:
    """Returns a function from weights and `[n, side, side, 3]` images to their class tokens, and the weights."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        stored = {name.removeprefix("dinov2."): array.astype("f") for name, array in load_file(model.weights).items()}
        weights = _arranged(stored, model.config["num_hidden_layers"], model.preprocessing.crop)
        heads, epsilon = model.config["num_attention_heads"], model.config["layer_norm_eps"]
    except (SafetensorError, KeyError, TypeError) as error:
        raise UserError(f"{model.weights} does not hold DINOv2's weights ({error!r}); check data.backbone.") from error
    return functools.partial(_class_tokens, heads=heads, epsilon=epsilon), weights


def _class_tokens(weights: Weights, images: Array, heads: int, epsilon: float) -> Array:
    def affine(rows: Array, layer: tuple[Array, Array]) -> Array:
        return rows @ layer[0] + layer[1]

    def normalised(rows: Array, layer: tuple[Array, Array]) -> Array:
        return (
            jax.nn.standardize(rows, variance=rows.var(axis=-1, keepdims=True), epsilon=epsilon) * layer[0] + layer[1]
        )

    def split(rows: Array) -> Array:
        return rows.reshape(*rows.shape[:2], heads, -1).swapaxes(1, 2)

    count, patch = len(images), weights["patches"][0].shape[0]
    side = images.shape[1] // patch
    patches = images[:, : side * patch, : side * patch].reshape(count, side, patch, side, -1).swapaxes(2, 3)
    kernel, bias = weights["patches"]
    tokens = affine(patches.reshape(count, side * side, -1), (kernel.reshape(-1, len(bias)), bias))
    tokens = jnp.concatenate([jnp.tile(weights["class"], (count, 1, 1)), tokens], axis=1) + weights["places"]
    for block in weights["blocks"]:
        # Only the class token is read at the end.
        num_queries = 1 if block is weights["blocks"][-1] else tokens.shape[1]
        rows, tokens = normalised(tokens, block["norm1"]), tokens[:, :num_queries]
        keys, values = (split(affine(rows, block[name])) for name in ("key", "value"))
        queries = split(affine(rows[:, :num_queries], block["query"])) / keys.shape[-1] ** 0.5
        attended = jax.nn.softmax(queries @ keys.swapaxes(2, 3)) @ values
        tokens += affine(attended.swapaxes(1, 2).reshape(tokens.shape), block["output"])
        hidden = affine(normalised(tokens, block["norm2"]), block["fc1"])
        tokens += affine(hidden * (1 + jax.lax.erf(hidden / 2**0.5)) / 2, block["fc2"])
    return normalised(tokens[:, 0], weights["norm"])


def _arranged(stored: Mapping[str, np.ndarray], depth: int, crop: int) -> Weights:
    """Rearranges Hugging Face's weights for `_class_tokens`. Each layer scale is folded into the layer before it."""

    def layer(name: str, scale: np.ndarray | float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        return np.ascontiguousarray(stored[f"{name}.weight"].T * scale), stored[f"{name}.bias"] * scale

    def block(name: str) -> Weights:
        return {
            **{part: layer(f"{name}.attention.attention.{part}") for part in ("query", "key", "value")},
            **{part: layer(f"{name}.{part}") for part in ("norm1", "norm2")},
            "output": layer(f"{name}.attention.output.dense", stored[f"{name}.layer_scale1.lambda1"]),
            "fc1": layer(f"{name}.mlp.fc1"),
            "fc2": layer(f"{name}.mlp.fc2", stored[f"{name}.layer_scale2.lambda1"]),
        }

    kernel, bias = layer("embeddings.patch_embeddings.projection")
    places = stored["embeddings.position_embeddings"][0]
    side = round((len(places) - 1) ** 0.5)
    resampling = _bicubic(side, crop // len(kernel))
    grid = np.einsum("ay,bx,yxd->abd", resampling, resampling, places[1:].reshape(side, side, -1), optimize=True)
    return {
        "patches": (kernel.swapaxes(0, 1), bias),
        "class": stored["embeddings.cls_token"],
        "places": np.concatenate([places[:1], grid.reshape(-1, len(bias))], dtype=np.float32),
        "blocks": [block(f"encoder.layer.{number}") for number in range(depth)],
        "norm": layer("layernorm"),
    }


def _bicubic(before: int, after: int) -> np.ndarray:
    """Returns the `[after, before]` matrix that resamples an axis, with no antialiasing and the edges repeated."""
    centres = (np.arange(after)[:, None] + 0.5) * before / after - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    gaps = np.abs(centres - taps)
    shares = np.where(
        gaps <= 1, np.polyval([CUBIC + 2, -CUBIC - 3, 0, 1], gaps), CUBIC * np.polyval([1, -5, 8, -4], gaps)
    )
    matrix = np.zeros((after, before))
    np.add.at(matrix, (np.arange(after)[:, None], taps.clip(0, before - 1)), shares)
    return matrix
