"""Turns a sound of any length into one vector, from its log-mel spectrogram. It needs no pretrained model."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np

from ctd_jax.data.readers.collection import in_threads
from ctd_jax.data.readers.sounds import Sounds

MIN_RATE, MAX_RATE = 8_000, 16_000
BANDS, PARTS = 40, 4
DEPTH = 8 * np.log(10)  # What is over 80 dB below a sound's loudest cell counts as that level.
LOUDNESS_POWER = 0.25  # A frame counts by this power of its energy.


class SpectrogramEncoder:
    """Summarises the spectrograms of sounds, after resampling them to `rate`."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self.digest = hashlib.sha256(repr((rate, BANDS, PARTS, float(DEPTH), LOUDNESS_POWER)).encode()).hexdigest()[:16]

    def encode(self, sounds: Sounds, rows: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        return in_threads(lambda row: (row, pooled(log_mel(sounds.open(row).resampled(self._rate), self._rate))), rows)


def rate_for(sounds: Sounds) -> int:
    """Picks the rate of a data set's spectrograms. A higher one than its own would add bands that hold nothing."""
    return min(max(sounds.usual_rate, MIN_RATE), MAX_RATE)


def log_mel(samples: np.ndarray, rate: int) -> np.ndarray:
    """Returns Kaldi's `[frames, BANDS]` filter bank, with a frame of 25 ms every 10 ms."""
    import kaldi_native_fbank as kaldi

    options = kaldi.FbankOptions()
    options.frame_opts.samp_freq, options.frame_opts.dither, options.frame_opts.snip_edges = rate, 0, False
    options.mel_opts.num_bins = BANDS
    bank = kaldi.OnlineFbank(options)
    samples = np.pad(samples, (0, max(0, rate // 40 - len(samples)))) * 2**15  # At least a frame, on Kaldi's scale.
    for start in range(0, len(samples), rate):
        bank.accept_waveform(rate, samples[start : start + rate].tolist())
    bank.input_finished()
    frames = np.array([bank.get_frame(frame) for frame in range(bank.num_frames_ready)])
    return np.maximum(frames, frames.max() - DEPTH)


def pooled(frames: np.ndarray) -> np.ndarray:
    """Returns each band's mean in `PARTS` successive parts of a sound, and then its standard deviation over the whole.

    Frames are weighted by their loudness, and the parts have equal weight. So silence before or after a word hardly
    counts, and does not move the parts.
    """
    energies = np.logaddexp.reduce(frames, axis=1, dtype=float)
    weights = np.exp(LOUDNESS_POWER * (energies - energies.max()))
    edges = PARTS * np.cumsum([0, *weights]) / weights.sum()
    means = np.diff((edges - np.arange(PARTS)[:, None]).clip(0, 1)) @ frames
    deviations = np.sqrt(np.average((frames - means.mean(axis=0)) ** 2, axis=0, weights=weights))
    return np.concatenate([means.ravel(), deviations])
