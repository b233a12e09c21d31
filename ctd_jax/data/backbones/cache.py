"""Computes each picture's features once. The cache goes by a picture's content, not its name or its data set."""

import hashlib
import logging
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from ctd_jax.data.backbones.network import Network
from ctd_jax.data.readers.collection import Pictures
from ctd_jax.data.readers.pictures import is_blank, warn_of_blanks
from ctd_jax.files import cache_folder, replacing, writable
from ctd_jax.progress import counting

SHARD = 256  # Pictures per file. An interrupted pass loses at most these.
KEY_BYTES = 16


def keys_of(pictures: Pictures) -> list[bytes]:
    """Returns each picture's cache key: a digest of its content, and of which values are black and white."""
    scales = {depth: repr(tuple(map(float, bounds))).encode() for depth, bounds in pictures.ranges.items()}
    pairs = zip(pictures.digests, pictures.depths, strict=True)
    return [hashlib.sha256(digest + scales[depth]).digest()[:KEY_BYTES] for digest, depth in pairs]


def features_of(pictures: Pictures, network: Network) -> np.ndarray:
    """Reads pictures' features from the cache, and computes and stores the missing ones a batch at a time.

    Args:
        pictures: the pictures, with their `ranges` chosen.
        network: the backbone.

    Returns:
        `[pictures, size]` features in single precision.
    """
    folder, missing = cache_folder() / "features" / network.model.digest, dict[bytes, list[int]]()
    for row, key in enumerate(keys_of(pictures)):
        missing.setdefault(key, []).append(row)
    table = np.empty((len(pictures), 0), np.float32)
    for source in (_cached, _computed):
        for keys, features in source(folder, missing, pictures, network):
            table = table if table.size else np.empty((len(pictures), features.shape[1]), np.float32)
            for key, vector in zip(keys, features, strict=True):
                table[missing.pop(key, [])] = vector
    return table


Shard = tuple[list[bytes], np.ndarray]


def _cached(folder: Path, missing: dict[bytes, list[int]], *_: object) -> Iterator[Shard]:
    for path in sorted(folder.glob("[!.]*.npz")):
        if not missing:
            return
        try:
            with np.load(path, allow_pickle=False) as shard:
                keys = list(map(bytes, shard["keys"]))
                if not missing.keys().isdisjoint(keys):
                    yield keys, shard["features"]
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            logging.getLogger(__name__).info("%s is damaged, so its features are computed again.", path)


def _computed(folder: Path, missing: dict[bytes, list[int]], pictures: Pictures, network: Network) -> Iterator[Shard]:
    wanted, blanks = list(missing), []
    with counting("Computing features", len(wanted)) as advance:

        def squared(key: bytes) -> Image.Image:
            row = missing[key][0]
            image = pictures.open(row).image(pictures.ranges)
            if is_blank(image):
                blanks.append(pictures.names[row])
            advance()
            return network.model.preprocessing.squared(image)

        for start in range(0, len(wanted), SHARD):
            keys = wanted[start : start + SHARD]
            features, joined = network.features(map(squared, keys)), b"".join(keys)
            with writable(folder), replacing(folder / f"{hashlib.sha256(joined).hexdigest()[:24]}.npz") as draft:
                np.savez(draft, keys=np.frombuffer(joined, np.uint8).reshape(-1, KEY_BYTES), features=features)
            yield keys, features
    warn_of_blanks(blanks, len(wanted))
