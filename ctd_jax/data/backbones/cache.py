"""Computes each object's features once. The cache goes by an object's content, not its name or its data set."""

import hashlib
import itertools
import logging
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ctd_jax.data.readers.input_columns import Media
from ctd_jax.files import cache_folder, replacing, writable
from ctd_jax.progress import counting

SHARD = 256  # Objects per file. An interrupted pass loses at most these.

Shard = tuple[list[bytes], np.ndarray]


class Encoder(Protocol):
    """Turns each picture, sound or text into one vector."""

    @property
    def digest(self) -> str:
        """Tells it from every encoder with other weights or other preprocessing."""

    def encode(self, objects: Any, rows: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Yields each of the `rows` with that object's features, in any order."""


def features_of(objects: Media, encoder: Encoder) -> np.ndarray:
    """Reads objects' features from the cache, and computes and stores the missing ones a shard at a time.

    Args:
        objects: sounds, texts, or pictures with their `ranges` chosen.
        encoder: what computes their features.

    Returns:
        `[objects, size]` features in single precision.
    """
    folder, missing = cache_folder() / "features" / encoder.digest, dict[bytes, list[int]]()
    for row, key in enumerate(objects.cache_keys()):
        missing.setdefault(key, []).append(row)
    table = np.empty((len(objects), 0), np.float32)
    for keys, features in itertools.chain(_cached(folder, missing), _computed(folder, missing, objects, encoder)):
        table = table if table.size else np.empty((len(objects), features.shape[1]), np.float32)
        for key, vector in zip(keys, features, strict=True):
            table[missing.pop(key, [])] = vector
    return table


def _cached(folder: Path, missing: dict[bytes, list[int]]) -> Iterator[Shard]:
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


def _computed(folder: Path, missing: dict[bytes, list[int]], objects: Media, encoder: Encoder) -> Iterator[Shard]:
    wanted = {rows[0]: key for key, rows in missing.items()}
    with counting("Computing features", len(wanted)) as advance:
        encoded = encoder.encode(objects, list(wanted))
        while True:
            vectors = {}
            for row, vector in itertools.islice(encoded, SHARD):
                vectors[wanted[row]] = vector
                advance()
            if not vectors:
                return
            features, joined = np.array(list(vectors.values()), np.float32), b"".join(vectors)
            with writable(folder), replacing(folder / f"{hashlib.sha256(joined).hexdigest()[:24]}.npz") as draft:
                np.savez(draft, keys=np.frombuffer(joined, np.uint8).reshape(len(vectors), -1), features=features)
            yield list(vectors), features
