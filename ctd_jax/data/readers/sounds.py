"""A user's sounds, at any sample rate and with any number of channels. They are decoded on demand."""

import base64
import functools
import hashlib
import io
import os
import statistics
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ctd_jax.data.media import SOUNDS
from ctd_jax.data.readers.collection import LocateError, in_threads
from ctd_jax.errors import UserError

CONVERT = "Convert it to WAV, FLAC, MP3 or Ogg."
EXCERPT_SECONDS, EXCERPT_RATE = 5, 16_000  # What a report plays of a sound.

# A path, a file's bytes, or samples in Hugging Face's form: {"array": ..., "sampling_rate": ...}.
SoundSource: TypeAlias = str | os.PathLike[str] | bytes | Mapping[str, Any]


class Sound(NamedTuple):
    """One channel of samples from -1 to 1, and how many there are in a second."""

    samples: np.ndarray
    rate: int

    def resampled(self, rate: int) -> np.ndarray:
        import soxr

        return self.samples if rate == self.rate else soxr.resample(self.samples, self.rate, rate)


class Summary(NamedTuple):
    digest: bytes  # Of the decoded samples.
    rate: int
    seconds: float


class Sounds:
    """A list of sounds, which are not kept in memory."""

    medium = SOUNDS

    def __init__(
        self, sources: Sequence[SoundSource], names: Sequence[str], locate_error: LocateError | None = None
    ) -> None:
        self._sources, self.names, self._locate_error = sources, names, locate_error

    def __len__(self) -> int:
        return len(self.names)

    def open(self, row: int) -> Sound:
        try:
            return read_sound(self._sources[row], self.names[row])
        except UserError as error:
            if not self._locate_error:
                raise
            raise self._locate_error(row, error) from error

    @functools.cached_property
    def summaries(self) -> list[Summary]:
        def summary(row: int) -> Summary:
            samples, rate = self.open(row)
            return Summary(hashlib.sha256(b"%d:" % rate + samples.tobytes()).digest()[:16], rate, len(samples) / rate)

        return list(in_threads(summary, range(len(self))))

    @property
    def usual_rate(self) -> int:
        return statistics.median_low(summary.rate for summary in self.summaries)

    def contents(self) -> Iterator[bytes]:
        """Yields what copies have in common, which is their samples, whatever the format of their files."""
        return (summary.digest for summary in self.summaries)

    def cache_keys(self) -> list[bytes]:
        """Returns digests of the files, since the samples of an MP3 or Ogg file round differently by machine."""

        def key(row: int) -> bytes:
            source, samples = self._sources[row], self.summaries[row].digest
            if isinstance(source, Mapping):
                return samples
            return hashlib.sha256(source if isinstance(source, bytes) else Path(source).read_bytes()).digest()[:16]

        return list(map(key, range(len(self))))

    def excerpt(self, row: int) -> dict[str, str]:
        import soundfile

        samples, rate = self.open(row)
        beginning = Sound(samples[: EXCERPT_SECONDS * rate], rate).resampled(EXCERPT_RATE)
        soundfile.write(file := io.BytesIO(), beginning.clip(-1, 1), EXCERPT_RATE, format="MP3")
        return {"mp3": base64.b64encode(file.getvalue()).decode()}


def read_sound(source: SoundSource, name: str) -> Sound:
    """Decodes a sound, and averages its channels.

    Args:
        source: a path, a file's bytes, or a mapping with `array` and `sampling_rate`.
        name: what to call it in errors, if it has no path.
    """
    if isinstance(source, str | os.PathLike | bytes):
        name = name if isinstance(source, bytes) else str(source)
        channels, rate = _decoded(source, name)
    elif isinstance(source, Mapping) and {"array", "sampling_rate"} <= source.keys():
        channels, rate = _given(source, name)
    else:
        raise UserError(
            f"{name} is no sound; give a path, a file's bytes, or {{'array': samples, 'sampling_rate': 16000}}."
        )
    if not channels.size or not np.isfinite(channels).all():
        raise UserError(f"The sound {name} is empty or holds NaN.")
    return Sound(channels.mean(axis=1), rate)


def _decoded(source: str | os.PathLike[str] | bytes, name: str) -> tuple[np.ndarray, int]:
    import soundfile

    try:
        with io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as file:
            return soundfile.read(file, dtype="float32", always_2d=True)
    except (OSError, ValueError) as error:
        raise UserError(f"The sound {name} cannot be read ({getattr(error, 'strerror', error)}).") from error
    except soundfile.LibsndfileError as error:
        raise UserError(f"The sound {name} cannot be read ({error.error_string.rstrip('.')}). {CONVERT}") from error


def _given(source: Mapping[str, Any], name: str) -> tuple[np.ndarray, int]:
    """The channel axis may be first or last, and is the shorter one."""
    samples, rate = np.asarray(source["array"]), source["sampling_rate"]
    if samples.dtype.kind != "f" or samples.ndim not in (1, 2) or not (isinstance(rate, Integral) and int(rate) > 0):
        raise UserError(f"{name} needs an array of floats from -1 to 1, and a sampling_rate that is a whole number.")
    channels = np.atleast_2d(samples).astype(np.float32)
    return channels.T if len(channels) <= channels.shape[1] else channels, int(rate)
