"""Finds a pretrained model's files, and prepares pictures as they prescribe. Imports no JAX."""

import functools
import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from PIL import Image

from ctd_jax.data.readers.pictures import fitted_within, framed, resized
from ctd_jax.errors import UserError
from ctd_jax.files import user_path
from ctd_jax.settings.schema import RESNET

ModelConfig: TypeAlias = Mapping[str, Any]  # One of the model's JSON files.
Weights: TypeAlias = dict[str, Any]  # A pytree of arrays.
Forward: TypeAlias = Callable[..., Any]  # From weights and [n, side, side, 3] images to [n, size] features.

KINDS = ("resnet", "dinov2")
MAX_ASPECT = 16  # The ends of a more elongated picture are cut off before it is enlarged.
WARPED_FROM = 384  # ConvNeXt's processor does not crop at this size or above.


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


@dataclass(frozen=True, eq=False)
class Model:
    """A pretrained model's files: the path of its weights, its config.json and its preprocessing."""

    weights: Path
    config: ModelConfig
    preprocessing: Preprocessing

    @functools.cached_property
    def digest(self) -> str:
        """A digest of the weights and the preprocessing. It does not depend on where the model was found."""
        with self.weights.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        *steps, whole = self.preprocessing
        digest.update(repr((*steps, "whole") if whole else tuple(steps)).encode())
        return digest.hexdigest()[:16]

    def cropping(self) -> "Model":
        """Returns this model with its own preprocessing, which shows only the middle of a picture."""
        return replace(self, preprocessing=self.preprocessing._replace(whole=False))


def find_model(backbone: str) -> Model:
    """Finds a pretrained model's files, and downloads them if needed.

    Args:
        backbone: a name on the Hugging Face hub, or a folder. An empty text means ResNet-50, which needs only weights.

    Returns:
        The model. Its weights are not loaded yet.

    Raises:
        UserError: if a file is missing, or the model is neither a ResNet nor DINOv2.
    """
    backbone = backbone or RESNET
    weights, folder = _find(backbone, "model.safetensors"), user_path(backbone)
    has_only_weights = not (folder / "config.json").exists() if folder.is_dir() else backbone == RESNET
    if has_only_weights:
        return Model(weights, {"model_type": "resnet"}, Preprocessing())
    config = _read(backbone, "config.json")
    if (kind := config.get("model_type", config.get("architecture"))) not in KINDS or config.get("use_swiglu_ffn"):
        raise UserError(
            f"data.backbone is {backbone!r}, a model of type {kind}. Give {RESNET} or facebook/dinov2-small, -base or "
            "-large; or compute that model's features, and give those as an .npz file."
        )
    if kind == "resnet" and folder.is_dir() and not (folder / "preprocessor_config.json").exists():
        return Model(weights, config, Preprocessing())
    return Model(weights, config, _preprocessing(backbone, _read(backbone, "preprocessor_config.json")))


def _find(backbone: str, name: str) -> Path:
    """Returns one of the model's files, from a local folder or from the Hugging Face hub."""
    from huggingface_hub import hf_hub_download

    if (folder := user_path(backbone)).is_dir():
        if not (folder / name).is_file():
            raise UserError(f"data.backbone is {backbone}, which holds no {name}.")
        return folder / name
    try:
        return Path(hf_hub_download(backbone, name))
    except Exception as error:
        raise UserError(
            f"data.backbone is {backbone!r}, which is no folder and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}); check the name, or give a folder that holds the model's {name}."
        ) from error


def _read(backbone: str, name: str) -> ModelConfig:
    path = _find(backbone, name)
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UserError(f"{path} cannot be read ({error}); download the model again.") from error


def _preprocessing(backbone: str, config: ModelConfig) -> Preprocessing:
    """Takes the settings of ConvNeXt's image processor, which ResNets use, or of BiT's, which DINOv2 does."""
    try:
        side = config["size"]["shortest_edge"] if isinstance(config["size"], dict) else config["size"]
        by_share = "crop_pct" in config
        resize, crop = (int(side / config["crop_pct"]), side) if by_share else (side, config["crop_size"]["height"])
        usual = all(config.get(f"do_{step}", True) for step in ("resize", "center_crop", "rescale", "normalize"))
        usual &= config.get("resample", 3) == Image.Resampling.BICUBIC and not (by_share and side >= WARPED_FROM)
        if usual and crop <= resize:
            return Preprocessing(resize, crop, tuple(config["image_mean"]), tuple(config["image_std"]))
    except (KeyError, TypeError):
        pass
    raise UserError(
        f"The preprocessor_config.json of {backbone} is not for a bicubic resize, a central crop and "
        "a normalisation; compute that model's features, and give those as an .npz file."
    )


def _centre(image: Image.Image, width: int, height: int) -> Image.Image:
    left, top = (image.width - width) // 2, (image.height - height) // 2
    return image.crop((left, top, left + width, top + height))
