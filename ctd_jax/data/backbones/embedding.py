"""Embeds COCO's photographs, a shard at a time. They can be read only in order, so the cache goes by position."""

import hashlib
from pathlib import Path

import numpy as np
from PIL import Image

from ctd_jax.data.backbones.models import find_model
from ctd_jax.data.backbones.network import Network
from ctd_jax.data.readers.photographs import Album, Photograph
from ctd_jax.data.readers.pictures import is_blank, open_picture, warn_of_blanks
from ctd_jax.files import cache_folder, replacing
from ctd_jax.progress import counting

SHARD = 512


def identity(album: Album, backbone: str) -> str:
    """Returns a digest of what the features are computed from. The features themselves round differently by machine."""
    digest = hashlib.sha256(find_model(backbone).digest.encode())
    digest.update(repr([photograph.checksum for photograph in album.photographs]).encode())
    return digest.hexdigest()[:16]


def shard_paths(album: Album, backbone: str) -> dict[int, Path]:
    """Returns where each shard's features are cached, by the place of its first photograph."""
    folder = cache_folder() / "coco" / f"{identity(album, backbone)}-{SHARD}"
    return {start: folder / f"{start:06}.npy" for start in range(0, len(album.photographs), SHARD)}


def embed(album: Album, backbone: str) -> np.ndarray:
    """Computes the features of COCO's photographs, or reads them from the cache.

    Args:
        album: the photographs.
        backbone: a model's name on the Hugging Face hub, or its folder.

    Returns:
        `[photographs, size]` features in half precision. The cache keeps them in single precision.
    """
    network, shards = Network(find_model(backbone)), shard_paths(album, backbone)
    missing = [start for start, path in shards.items() if not path.exists()]
    if missing:
        _write_shards(album, network, {start: path for start, path in shards.items() if start >= missing[0]})
    return np.concatenate([np.load(path).astype(np.float16) for path in shards.values()])


def _write_shards(album: Album, network: Network, shards: dict[int, Path]) -> None:
    files, blanks, total = album.files(min(shards)), [], len(album.photographs) - min(shards)
    with counting("Computing features", total) as advance:

        def squared(photograph: Photograph) -> Image.Image:
            image = open_picture(next(files), name=photograph.name).image(album.ranges)
            if is_blank(image):
                blanks.append(photograph.name)
            advance()
            return network.model.preprocessing.squared(image)

        for start, path in shards.items():
            features = network.features(map(squared, album.photographs[start : start + SHARD]))
            with replacing(path) as draft:
                np.save(draft, features)
    warn_of_blanks(blanks, total)
