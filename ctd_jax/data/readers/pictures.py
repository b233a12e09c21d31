"""The one reader of pictures. Files and arrays of any size, mode and range become upright, opaque bytes."""

import collections
import contextlib
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from ctd_jax.errors import UserError

BACKDROP = (128, 128, 128)  # Behind transparent parts and in margins. Black and white drawings both show on it.
BYTES, SIXTEEN_BITS, NUMBERS = "8-bit", "16-bit", "numbers"
USUAL_WHITES = {BYTES: (255,), SIXTEEN_BITS: (255, 65535), NUMBERS: (1, 255)}
OVERSHOOT = 1.25  # Resampling and noise carry values this far past a white of 1.
DIM = 1 / 8  # If a data set stays below this share of a usual white, its own maximum is white.
BLANK = 20  # A picture is blank if its bytes differ by no more than this.
BATCH = 64

File = str | Path | IO[bytes]
Range = tuple[float, float]  # The values that count as black and white.
Ranges = Mapping[str, Range]  # For each bit depth.


class Picture(NamedTuple):
    """Upright pixels as they were stored: `[height, width]`, or with three or four channels."""

    pixels: np.ndarray
    depth: str

    def extremes(self) -> Range:
        return float(self.pixels.min()), float(self.pixels.max())

    def image(self, ranges: Ranges) -> Image.Image:
        return Image.fromarray(as_bytes(self.pixels, ranges[self.depth]))


def open_picture(file: File, side: int | None = None, name: str = "") -> Picture:
    """Decodes a picture and turns it upright.

    Args:
        file: a path or an open file.
        side: if given, a JPEG that is much larger is decoded at a fraction of its size, which is quicker.
        name: what to call it in errors, if not `file`.

    Returns:
        Its pixels at their stored bit depth.
    """
    with _opened(file, name) as image:
        if side:
            image.draft(None, (2 * side, 2 * side))
        return from_image(image, f"The picture {name or file}")


def from_image(image: Image.Image, name: str) -> Picture:
    upright, depth = ImageOps.exif_transpose(image), _depth(image)
    if depth == BYTES:
        upright = upright.convert("RGBA" if image.has_transparency_data else "RGB")
    return Picture(_finite(np.asarray(upright), name), depth)


def depth_of(file: File, name: str = "") -> str:
    """Reads a file's header alone."""
    with _opened(file, name) as image:
        return _depth(image)


def from_array(pixels: np.ndarray, name: str) -> Picture:
    """Takes `[height, width]`, with or without a channel axis, first or last."""
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3, 4) and pixels.shape[2] > 4:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.shape[2:] == (1,):
        pixels = pixels[..., 0]
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)) or not pixels.size:
        raise UserError(f"{name} has shape {pixels.shape}; a picture is [height, width, channels].")
    return Picture(_finite(pixels, name), BYTES if pixels.dtype == np.uint8 else NUMBERS)


def choose_ranges(found: Iterable[tuple[str, Range]], known: Ranges | None = None) -> dict[str, Range]:
    """Decides which values count as black and white at each bit depth.

    Args:
        found: the depth and the extreme values of each picture of a data set.
        known: the ranges that some agents were trained with. They hold unless the pictures are on another scale.

    Returns:
        Black and white for each depth that occurs.
    """
    by_depth = collections.defaultdict(list)
    for depth, extremes in found:
        by_depth[depth].append(extremes)
    ranges = {}
    for depth, all_extremes in by_depth.items():
        low, high = min(0.0, float(np.min(all_extremes))), float(np.max(all_extremes))
        alike = (bounds for known_depth, bounds in (known or {}).items() if (known_depth == BYTES) == (depth == BYTES))
        trained = (known or {}).get(depth) or next(alike, None)
        ranges[depth] = trained if trained and _fits_range(trained, low, high) else (low, _white(depth, low, high))
    return ranges


def as_bytes(pixels: np.ndarray, bounds: Range) -> np.ndarray:
    black, white = bounds
    if pixels.dtype.kind == "u" and black == 0 and white == np.iinfo(pixels.dtype).max:
        return (pixels >> 8 * (pixels.itemsize - 1)).astype(np.uint8)
    return np.rint((pixels.astype(np.float32) - black) * (255 / (white - black))).clip(0, 255).astype(np.uint8)


def resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Returns an RGB image of `size`, with the backdrop behind its transparent parts."""
    small, backdrop = image.convert("RGBA").resize(size, Image.Resampling.BICUBIC), Image.new("RGB", size, BACKDROP)
    backdrop.paste(small, mask=small)
    return backdrop


def fitted_within(image: Image.Image, width: int, height: int) -> Image.Image:
    """Scales a picture, in its own proportions, to the largest size that fits."""
    scale = min(width / image.width, height / image.height)
    return resized(image, (max(1, round(image.width * scale)), max(1, round(image.height * scale))))


def framed(image: Image.Image, width: int, height: int) -> Image.Image:
    """Centres a picture on a backdrop of this size."""
    canvas = Image.new("RGB", (width, height), BACKDROP)
    canvas.paste(image, ((width - image.width) // 2, (height - image.height) // 2))
    return canvas


def is_blank(image: Image.Image) -> bool:
    """Transparent parts count as the backdrop."""
    return bool(np.ptp(np.asarray(image if image.mode == "RGB" else resized(image, image.size))) <= BLANK)


def warn_of_blanks(names: Sequence[str], total: int) -> None:
    if names:
        logging.getLogger(__name__).warning(
            "warning: %s of %s pictures are blank or nearly so, first %s. "
            "If they should not be, check that all are on one scale of values.",
            *(f"{len(names):,}", f"{total:,}", names[0]),
        )


def fit_pictures(
    picture: Callable[[int], Picture], names: Sequence[str], shape: tuple[int, ...], known: Ranges | None = None
) -> tuple[np.ndarray, dict[str, Range]]:
    """Scales pictures to one shape, each whole and in its own proportions.

    Ordinary 8-bit pictures are read once. Others are read again when their range is known.

    Args:
        picture: opens a picture, given its index.
        names: the pictures' names, for warnings.
        shape: `(height, width, channels)`.
        known: as in `choose_ranges`.

    Returns:
        `[pictures, *shape]` bytes, and the ranges that were used.
    """
    fitted, blank = np.empty((len(names), *shape), np.uint8), np.zeros(len(names), bool)
    usual = {BYTES: (0.0, 255.0)}

    def fit(batch: Sequence[int], ranges: Ranges) -> list[tuple[str, Range]]:
        found = []
        for index in batch:
            found.append(((opened := picture(index)).depth, opened.extremes()))
            if opened.depth in ranges:
                fitted[index], blank[index] = _fitted(opened.image(ranges), shape)
        return found

    def fit_all(indices: Sequence[int], ranges: Ranges) -> list[tuple[str, Range]]:
        batches = [indices[start : start + BATCH] for start in range(0, len(indices), BATCH)]
        with ThreadPoolExecutor() as pool:
            return [entry for found in pool.map(fit, batches, [ranges] * len(batches)) for entry in found]

    found = fit_all(range(len(names)), usual)
    ranges = choose_ranges(found, known)
    fit_all([index for index, (depth, _) in enumerate(found) if ranges[depth] != usual.get(depth)], ranges)
    warn_of_blanks([names[index] for index in np.flatnonzero(blank).tolist()], len(names))
    return fitted, ranges


@contextlib.contextmanager
def _opened(file: File, name: str) -> Iterator[Image.Image]:
    try:
        with Image.open(file) as image:
            yield image
    except UserError:
        raise
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"The picture {name or file} cannot be read ({cause}).") from error


def _depth(image: Image.Image) -> str:
    return SIXTEEN_BITS if image.mode.startswith("I;16") else NUMBERS if image.mode in ("I", "F") else BYTES


def _finite(pixels: np.ndarray, name: str) -> np.ndarray:
    if pixels.dtype.kind not in "biuf" or (pixels.dtype.kind == "f" and not np.isfinite(pixels).all()):
        raise UserError(f"{name} must hold finite numbers, with no NaN; fill in what is missing.")
    return pixels


def _white(depth: str, low: float, high: float) -> float:
    if low < 0:
        return 1.0 if max(high, -low) >= DIM and high <= 1 else max(high, 0.0)
    if depth == NUMBERS and 1 < high <= OVERSHOOT:
        return 1.0
    usual = [white for white in USUAL_WHITES[depth] if high == 0 or DIM * white <= high <= white]
    return float(usual[0]) if usual else high


def _fits_range(bounds: Range, low: float, high: float) -> bool:
    margin = (OVERSHOOT - 1) * (bounds[1] - bounds[0])
    return bounds[0] - margin <= low and high <= bounds[1] + margin and not 0 < high <= OVERSHOOT < bounds[1]


def _fitted(image: Image.Image, shape: tuple[int, ...]) -> tuple[np.ndarray, bool]:
    small = fitted_within(image, shape[1], shape[0])
    canvas = framed(small, shape[1], shape[0])
    return np.asarray(canvas.convert("L" if shape[2] == 1 else "RGB")).reshape(shape), is_blank(small)
