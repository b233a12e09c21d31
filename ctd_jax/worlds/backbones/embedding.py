"""Embeds an album with ResNet-50 once, a shard at a time, so that memory stays flat and an interrupted pass resumes."""

import hashlib
import logging
from pathlib import Path

import jax
import numpy as np

from ctd_jax.files import cache_folder, replacing
from ctd_jax.worlds.backbones import resnet
from ctd_jax.worlds.readers.photographs import Album, Photograph
from ctd_jax.worlds.readers.pictures import is_blank, open_picture, warn_of_blanks

SHARD = 512
BATCH = 8


def identity(album: Album, backbone: str) -> str:
    """Returns a digest of what the features are computed from. The features themselves round differently by machine."""
    with resnet.find_weights(backbone).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(repr([photograph.checksum for photograph in album.photographs]).encode())
    return digest.hexdigest()[:16]


def embed(album: Album, backbone: str) -> np.ndarray:
    """Returns `[photographs, 2048]` features in half precision. The cache keeps them in single precision."""
    weights = resnet.find_weights(backbone)
    folder = cache_folder() / "coco" / f"{identity(album, backbone)}-{SHARD}"
    shards = {start: folder / f"{start:06}.npy" for start in range(0, len(album.photographs), SHARD)}
    missing = [start for start, path in shards.items() if not path.exists()]
    if missing:
        _write_shards(album, weights, {start: path for start, path in shards.items() if start >= missing[0]})
    return np.concatenate([np.load(path).astype(np.float16) for path in shards.values()])


def _write_shards(album: Album, weights: Path, shards: dict[int, Path]) -> None:
    variables = jax.device_put(resnet.load_variables(weights))
    network = jax.jit(resnet.ResNet50().apply)
    files, blanks = album.files(min(shards)), []

    def batch(photographs: list[Photograph]) -> np.ndarray:
        """Returns a full batch, whose rows after the last photograph are zero."""
        images = np.zeros((BATCH, resnet.CROP, resnet.CROP, 3), np.float32)
        for row, photograph in enumerate(photographs):
            image = resnet.cropped(open_picture(next(files), name=photograph.name), album.ranges)
            images[row] = resnet.normalised(image)
            if is_blank(image):
                blanks.append(photograph.name)
        return images

    for start, path in shards.items():
        logging.getLogger(__name__).info("Embedding photographs: %d of %d are cached", start, len(album.photographs))
        shard = album.photographs[start : start + SHARD]
        batches = (batch(shard[first : first + BATCH]) for first in range(0, len(shard), BATCH))
        features = np.concatenate([np.asarray(network(variables, images)) for images in batches])
        with replacing(path) as draft:
            np.save(draft, features[: len(shard)])
    warn_of_blanks(blanks, len(album.photographs) - min(shards))
