"""Has a sender speak of many objects, one at a time."""

import functools
from typing import NamedTuple

import jax
import numpy as np

from ctd_jax.functional.vectors import PyTree
from ctd_jax.games.base import Game

BATCH = 64


class Spoken(NamedTuple):
    """A message for each object. `evidence` is its latent's cosine with each code word or, without those, 1 if said."""

    words: np.ndarray
    mask: np.ndarray
    evidence: np.ndarray

    @property
    def messages(self) -> list[list[int]]:
        return [words[mask].tolist() for words, mask in zip(self.words, self.mask, strict=True)]


class Speaker:
    """Compiles one program, for any number of objects and any seed's variables."""

    def __init__(self, game: Game, length: int, flags: PyTree = None) -> None:
        self._channel = game.channel
        speak = functools.partial(game.apply_exactly, length=length, method="speak_of_each")
        self._speak = jax.jit(speak, compiler_options=flags and dict(flags))

    def __call__(self, variables: PyTree, inputs: np.ndarray) -> Spoken:
        batches = (inputs.take(start + np.arange(BATCH), axis=0, mode="clip") for start in range(0, len(inputs), BATCH))
        on_device = jax.device_put(variables)
        parts = [self._speak(on_device, batch) for batch in batches]
        words, mask, latents = (np.concatenate(own)[: len(inputs)] for own in zip(*parts, strict=True))
        if not self._channel.has_codebook:
            evidence = np.zeros((len(words), self._channel.vocabulary), np.float32)
            evidence[np.nonzero(mask)[0], words[mask]] = 1
            return Spoken(words, mask, evidence)
        live = np.asarray(variables["stats"].get("channel", {}).get("live", 1.0))
        code_words = _unit(np.asarray(variables["params"]["channel"]["words"]))
        cosines = _unit(latents.reshape(-1, code_words.shape[1])) @ code_words.T
        by_role = cosines.reshape(len(words), -1, len(code_words))  # With roles, the first is the whole object's.
        return Spoken(words, mask, live * by_role[:, bool(self._channel.settings.roles) :].max(axis=1))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
