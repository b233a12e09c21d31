"""Brings pictures of any size and mode to the one shape that an encoder takes."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ctd_jax.errors import UserError

BACKDROP = (128, 128, 128)  # Behind transparent parts and in margins. Black and white drawings both show on it.


def read_picture(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    try:
        with Image.open(path) as image:
            image.draft(None, (2 * max(shape),) * 2)  # A large JPEG is decoded at a fraction of its size.
            return fitted(ImageOps.exif_transpose(image), shape)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"The picture {path} cannot be read ({getattr(error, 'strerror', None) or error}).") from error


def fitted(image: Image.Image, shape: tuple[int, ...]) -> np.ndarray:
    """Returns `[height, width, 1 or 3]` bytes that show the whole picture in its own proportions."""
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        image = Image.fromarray(as_bytes(np.asarray(image)))
    scale = min(shape[1] / image.width, shape[0] / image.height)
    size = tuple(max(1, round(side * scale)) for side in image.size)
    small = image.convert("RGBA").resize((size[0], size[1]), Image.Resampling.BICUBIC)
    canvas = Image.new("RGB", (shape[1], shape[0]), BACKDROP)
    canvas.paste(small, ((canvas.width - small.width) // 2, (canvas.height - small.height) // 2), small)
    return np.asarray(canvas.convert("L" if shape[2] == 1 else "RGB")).reshape(shape)


def as_bytes(pixels: np.ndarray) -> np.ndarray:
    """Maps 0–1, 0–255 or else the values' own range onto 0–255."""
    low, high = min(float(pixels.min()), 0), float(pixels.max())
    if pixels.dtype == np.uint8:
        return pixels
    top = 1 if high <= 1 else 255 if low == 0 and high <= 255 else high
    return np.rint((pixels.astype(np.float32) - low) * (255 / (top - low))).astype(np.uint8)
