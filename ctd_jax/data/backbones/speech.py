"""Turns sounds into features with a pretrained model."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ctd_jax.data.backbones.models import POOLED, PROCESSOR_FILES, STATES, Model
from ctd_jax.data.backbones.network import Network
from ctd_jax.data.media import SOUNDS
from ctd_jax.data.readers.collection import in_threads
from ctd_jax.data.readers.sounds import Sounds

PIECE_SECONDS = 10  # The most that a model hears at once, unless it states a length.
MIN_SECONDS = 0.1  # A shorter sound is padded with silence, since it would not fill one frame.


class SoundEncoder:
    """A pretrained model that reads sounds. Its weights are loaded on first use."""

    def __init__(self, model: Model) -> None:
        self._model, self._rate = model, model.processor["sampling_rate"]
        self._seconds = model.processor.get("chunk_length") or PIECE_SECONDS

    @functools.cached_property
    def digest(self) -> str:
        return self._model.digest((self._seconds, MIN_SECONDS), "config.json", *PROCESSOR_FILES)

    def encode(self, sounds: Sounds, rows: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Cuts a long sound into equal pieces, and averages their features.

        Each piece runs alone. Its many frames are a batch already, and padding would change what wav2vec 2.0 gives.
        """
        decoded = in_threads(lambda row: sounds.open(row).resampled(self._rate), rows)
        for row, samples in zip(rows, decoded, strict=True):
            samples = np.pad(samples, (0, max(0, int(MIN_SECONDS * self._rate) - len(samples))))
            pieces = np.array_split(samples, math.ceil(len(samples) / (self._seconds * self._rate)))
            yield row, np.mean(list(map(self._features, pieces)), axis=0)

    def _features(self, samples: np.ndarray) -> np.ndarray:
        """Whisper pads every sound to `n_samples`. The frames of that silence are left out of the mean."""
        extractor = self._extractor
        with self._network.refusing():
            inputs = extractor(samples, sampling_rate=self._rate, return_tensors="pt")
        outputs = self._network(inputs)
        if POOLED in outputs:
            return outputs[POOLED].ravel()
        frames, share = outputs[STATES][0], len(samples) / getattr(extractor, "n_samples", len(samples))
        return frames[: math.ceil(share * len(frames))].mean(axis=0)

    @functools.cached_property
    def _network(self) -> Network:
        return Network(self._model, SOUNDS)

    @functools.cached_property
    def _extractor(self) -> Any:
        return self._network.preprocessor("AutoFeatureExtractor")
