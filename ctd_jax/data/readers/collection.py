"""A user's pictures, wherever they are kept: in files, as a file's bytes, or as arrays or Pillow images."""

import functools
import hashlib
import io
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ctd_jax.data.readers.pictures import (
    BATCH,
    BYTES,
    Picture,
    Range,
    Ranges,
    choose_ranges,
    depth_of,
    fit_pictures,
    from_array,
    from_image,
    open_picture,
    resized,
)
from ctd_jax.errors import UserError

THUMBNAIL = 64
COMPARED_SIDE = 224  # A far larger JPEG is compared at a fraction of its size, which is quicker to decode.
Blame = Callable[[int, UserError], UserError]  # Adds to an error where that picture was listed.


class Pictures:
    """Holds no pixels that it was not given. A call reads them all, scaled to `side`, and chooses their `ranges`."""

    def __init__(self, kept: Any, names: Sequence[str], side: int = 0, blame: Blame | None = None) -> None:
        self._kept, self.names, self._side, self._blame = kept, names, side, blame
        self.ranges: dict[str, Range] = {}

    def __len__(self) -> int:
        return len(self.names)

    def __call__(self) -> np.ndarray:
        return self.fitted((self._side, self._side, 3))

    def fitted(self, shape: tuple[int, ...], known: Ranges | None = None) -> np.ndarray:
        pixels, self.ranges = fit_pictures(lambda row: self.open(row, max(shape)), self.names, shape, known)
        return pixels

    def open(self, row: int, side: int | None = None) -> Picture:
        one, name = self._kept[row], self.names[row]
        if isinstance(one, Image.Image):
            return self._tried(row, from_image, one, name)
        if isinstance(one, bytes):
            return self._tried(row, open_picture, io.BytesIO(one), side, name)
        if isinstance(one, str | os.PathLike):
            return self._tried(row, open_picture, one, side)
        return self._tried(row, from_array, np.asarray(one), name)

    def choose_ranges(self, known: Ranges | None = None) -> None:
        """Decides `ranges` for a pretrained network, which takes 8-bit files as they are. Those are not decoded."""
        deep = (self.open(row) for row, depth in enumerate(self.depths) if depth != BYTES)
        self.ranges = {BYTES: (0.0, 255.0)} | choose_ranges(((one.depth, one.extremes()) for one in deep), known)

    def thumbnail(self, row: int, side: int = THUMBNAIL) -> Image.Image:
        image = self.open(row, side).image(self.ranges)
        return resized(
            image, (max(1, side * image.width // max(image.size)), max(1, side * image.height // max(image.size)))
        )

    @functools.cached_property
    def depths(self) -> list[str]:
        def depth(row: int) -> str:
            one = self._kept[row]
            if isinstance(one, bytes):
                return self._tried(row, depth_of, io.BytesIO(one), self.names[row])
            return self._tried(row, depth_of, one) if isinstance(one, str | os.PathLike) else self.open(row).depth

        return list(map(depth, range(len(self))))

    @functools.cached_property
    def digests(self) -> list[bytes]:
        """Each picture's content: the bytes of its file if it has one, and otherwise its pixels."""

        def content(row: int) -> bytes:
            if isinstance(one := self._kept[row], bytes | str | os.PathLike):
                return one if isinstance(one, bytes) else Path(one).read_bytes()
            pixels = self.open(row).pixels
            return f"{pixels.dtype}{pixels.shape}".encode() + pixels.tobytes()

        return [hashlib.sha256(content(row)).digest()[:16] for row in range(len(self.depths))]

    def pixel_digests(self) -> list[bytes]:
        """Tells copies from other pictures, whatever their files' formats and metadata. Needs `ranges`."""

        def digests(start: int) -> list[bytes]:
            rows = range(start, min(start + BATCH, len(self)))
            images = (self.open(row, COMPARED_SIDE).image(self.ranges).convert("RGBA") for row in rows)
            return [hashlib.sha256(repr(image.size).encode() + image.tobytes()).digest() for image in images]

        with ThreadPoolExecutor() as pool:
            return [digest for batch in pool.map(digests, range(0, len(self), BATCH)) for digest in batch]

    def _tried(self, row: int, read: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return read(*arguments)
        except UserError as error:
            if not self._blame:
                raise
            raise self._blame(row, error) from error
