"""A user's pictures, wherever they are kept: in files, as a file's bytes, or as arrays or Pillow images."""

import functools
import hashlib
import io
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np
from PIL import Image

from ctd_jax.data.media import PICTURES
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
T = TypeVar("T")
PictureSource: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | np.ndarray
# Adds to an error the place where that picture was listed.
LocateError: TypeAlias = Callable[[int, UserError], UserError]


def in_threads(work: Callable[[int], T], rows: Sequence[int]) -> Iterator[T]:
    """Yields the result of `work` for each row in turn. Only a batch of results is held at a time."""
    with ThreadPoolExecutor() as pool:
        for start in range(0, len(rows), BATCH):
            yield from pool.map(work, rows[start : start + BATCH])


class Pictures:
    """A list of pictures that are decoded on demand, and not kept.

    Calling it returns them all as `[pictures, side, side, 3]` bytes. That also sets `ranges`, the values that count as
    black and white at each bit depth.
    """

    medium = PICTURES

    def __init__(
        self,
        sources: Sequence[PictureSource] | np.ndarray,
        names: Sequence[str],
        side: int = 0,
        locate_error: LocateError | None = None,
    ) -> None:
        self._sources, self.names, self._side, self._locate_error = sources, names, side, locate_error
        self.ranges: dict[str, Range] = {}

    def __len__(self) -> int:
        return len(self.names)

    def __call__(self) -> np.ndarray:
        return self.fitted((self._side, self._side, 3))

    def fitted(self, shape: tuple[int, ...], known: Ranges | None = None) -> np.ndarray:
        pixels, self.ranges = fit_pictures(lambda row: self.open(row, max(shape)), self.names, shape, known)
        return pixels

    def open(self, row: int, side: int | None = None) -> Picture:
        source, name = self._sources[row], self.names[row]
        if isinstance(source, Image.Image):
            return self._read(row, from_image, source, name)
        if isinstance(source, bytes):
            return self._read(row, open_picture, io.BytesIO(source), side, name)
        if isinstance(source, str | os.PathLike):
            return self._read(row, open_picture, source, side)
        return self._read(row, from_array, np.asarray(source), name)

    def choose_ranges(self, known: Ranges | None = None) -> None:
        """Sets `ranges` for a pretrained network. It takes 8-bit files as they are, so those need no decoding."""
        deep = (self.open(row) for row, depth in enumerate(self.depths) if depth != BYTES)
        self.ranges = {BYTES: (0.0, 255.0)} | choose_ranges(
            ((picture.depth, picture.extremes()) for picture in deep), known
        )

    def thumbnail(self, row: int, side: int = THUMBNAIL) -> Image.Image:
        image = self.open(row, side).image(self.ranges)
        return resized(
            image, (max(1, side * image.width // max(image.size)), max(1, side * image.height // max(image.size)))
        )

    @functools.cached_property
    def depths(self) -> list[str]:
        def depth(row: int) -> str:
            source = self._sources[row]
            if isinstance(source, bytes):
                return self._read(row, depth_of, io.BytesIO(source), self.names[row])
            return self._read(row, depth_of, source) if isinstance(source, str | os.PathLike) else self.open(row).depth

        return list(map(depth, range(len(self))))

    @functools.cached_property
    def digests(self) -> list[bytes]:
        """Each picture's content: the bytes of its file if it has one, and otherwise its pixels."""

        def content(row: int) -> bytes:
            if isinstance(source := self._sources[row], bytes | str | os.PathLike):
                return source if isinstance(source, bytes) else Path(source).read_bytes()
            pixels = self.open(row).pixels
            return f"{pixels.dtype}{pixels.shape}".encode() + pixels.tobytes()

        return [hashlib.sha256(content(row)).digest()[:16] for row in range(len(self.depths))]

    def cache_keys(self) -> list[bytes]:
        """Returns a digest of each picture's content, and of which values are black and white."""
        scales = {depth: repr(tuple(map(float, bounds))).encode() for depth, bounds in self.ranges.items()}
        pairs = zip(self.digests, self.depths, strict=True)
        return [hashlib.sha256(digest + scales[depth]).digest()[:16] for digest, depth in pairs]

    def contents(self) -> list[bytes]:
        """Returns digests of the decoded pixels, which find copies in any file format. `ranges` must be set."""

        def digests(start: int) -> list[bytes]:
            rows = range(start, min(start + BATCH, len(self)))
            images = (self.open(row, COMPARED_SIDE).image(self.ranges).convert("RGBA") for row in rows)
            return [hashlib.sha256(repr(image.size).encode() + image.tobytes()).digest() for image in images]

        with ThreadPoolExecutor() as pool:
            return [digest for batch in pool.map(digests, range(0, len(self), BATCH)) for digest in batch]

    def _read(self, row: int, read: Callable[..., T], *arguments: object) -> T:
        try:
            return read(*arguments)
        except UserError as error:
            if not self._locate_error:
                raise
            raise self._locate_error(row, error) from error
