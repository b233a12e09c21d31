"""The quantized channel: a word is a pattern of bits, rounded with an identity gradient (appendix A.2)."""

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ctd_jax.channels.recurrent import Recurrent, Token
from ctd_jax.functional import straight_through
from ctd_jax.settings.reading import reads

END_BIAS = -2  # Untrained messages are full length.


def min_max_scale(outputs: Array) -> Array:
    """Scales each word to [0, 1] as if it also held -1 and 1, so that all zeros and all ones are words too."""
    low = jnp.minimum(outputs.min(axis=-1, keepdims=True), -1)
    high = jnp.maximum(outputs.max(axis=-1, keepdims=True), 1)
    return (outputs - low) / (high - low)


@reads(Recurrent)
class Quantized(Recurrent):
    """Has the fewest bits that give `num_words` words. An end token is one more bit, which blanks the others."""

    @property
    def bits(self) -> int:
        return max(1, (self.num_words - 1).bit_length())

    @property
    def token_size(self) -> int:
        return self.bits + self.settings.end_token

    @property
    def vocabulary(self) -> int:
        return 2**self.bits

    def token_vectors(self, words: Array) -> Array:
        bits = words[..., None] >> jnp.arange(self.bits) & 1
        return jnp.pad(2.0 * bits - 1, ((0, 0), (0, 0), (0, int(self.settings.end_token))))

    def token_loss(self, outputs: Array, vectors: Array) -> Array:
        bits = vectors[..., : self.bits]  # All are 0 in an end token.
        loss = jnp.sum((bits * outputs[..., : self.bits] - jnp.abs(bits)) ** 2, axis=-1)
        if not self.settings.end_token:
            return loss
        return loss + optax.sigmoid_binary_cross_entropy(outputs[..., -1] + END_BIAS, vectors[..., -1])

    def emit(self, outputs: Array, training: bool) -> Token:
        def rounded(scaled: Array) -> Array:
            return straight_through(scaled, jnp.round(scaled)) if training else jnp.round(scaled)

        bits = rounded(min_max_scale(outputs[:, : self.bits]))
        word = (bits > 0.5) @ 2 ** jnp.arange(self.bits)
        if not self.settings.end_token:
            return Token(word, 2 * bits - 1, jnp.zeros(len(word)))
        end = rounded(jax.nn.sigmoid(outputs[:, -1:] + END_BIAS))
        return Token(word, jnp.concatenate([(2 * bits - 1) * (1 - end), end], axis=-1), end[:, 0])
