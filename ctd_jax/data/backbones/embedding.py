"""Embeds COCO's photographs, a shard at a time. They can be read only in order, so the cache goes by position."""

import hashlib
import itertools
from pathlib import Path

import numpy as np

from ctd_jax.data.backbones.models import find_model
from ctd_jax.data.backbones.vision import PictureEncoder
from ctd_jax.data.media import PICTURES
from ctd_jax.data.readers.collection import Pictures
from ctd_jax.data.readers.photographs import Album
from ctd_jax.files import cache_folder, replacing
from ctd_jax.progress import counting

SHARD = 512


def identity(album: Album, backbone: str) -> str:
    """Returns a digest of what the features are computed from. The features themselves round differently by machine."""
    digest = hashlib.sha256(PictureEncoder(find_model(backbone, PICTURES)).digest.encode())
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
    encoder, shards = PictureEncoder(find_model(backbone, PICTURES)), shard_paths(album, backbone)
    missing = [start for start, path in shards.items() if not path.exists()]
    if missing:
        _write_shards(album, encoder, {start: path for start, path in shards.items() if start >= missing[0]})
    return np.concatenate([np.load(path).astype(np.float16) for path in shards.values()])


def _write_shards(album: Album, encoder: PictureEncoder, shards: dict[int, Path]) -> None:
    files = album.files(min(shards))
    with counting("Computing features", len(album.photographs) - min(shards)) as advance:
        for start, path in shards.items():
            names = [photograph.name for photograph in album.photographs[start : start + SHARD]]
            pictures, features = Pictures(list(itertools.islice(files, len(names))), names), []
            pictures.ranges = dict(album.ranges)
            for _, vector in encoder.encode(pictures, range(len(names))):
                features.append(vector)
                advance()
            with replacing(path) as draft:
                np.save(draft, np.array(features))
