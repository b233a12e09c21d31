"""A channel of your own: finite scalar quantisation (Mentzer et al., 2023), whose words are the points of a grid."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

import ctd_jax
from ctd_jax.channels import CHANNELS, Channel, Message
from ctd_jax.functional import straight_through

LEVELS, AXES = 3, 6


class Fsq(Channel):
    speaking, listening = ("down",), ("up",)  # Each agent's layer is frozen and reset with it.

    @property
    def vocabulary(self) -> int:
        return LEVELS**AXES

    def setup(self) -> None:
        self.down, self.up = nn.Dense(AXES), nn.Dense(self.latent)

    def send(self, latents: Array, length: int, blend: Array, training: bool) -> Message:
        point = (LEVELS - 1) * nn.sigmoid(self.down(latents))[:, None]  # It says one word.
        message = self.spell(jnp.round(point).astype(int) @ LEVELS ** jnp.arange(AXES), ended=False)
        return message._replace(vectors=self.up(straight_through(point, jnp.round(point)) - LEVELS // 2))

    def spell(self, words: Array, ended: bool) -> Message:
        point = words[..., None] // LEVELS ** jnp.arange(AXES) % LEVELS
        return Message(words, self.up(point - LEVELS // 2), jnp.ones(words.shape, bool), jnp.zeros(len(words)))


CHANNELS["fsq"] = Fsq

if __name__ == "__main__":
    results = ctd_jax.run(ctd_jax.load_config("values", {"channel.kind": "fsq", "regimes": "D"}), "runs/fsq")
    print(results.to_frame()[["seed", "acc", "num_words"]])
