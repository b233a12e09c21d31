"""A codebook of which each seed uses only some words, so that seeds with different vocabularies have one shape."""

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.channels.codebook import IMITATION_SCALE, Codebook
from ctd_jax.channels.message import Message
from ctd_jax.functional.vectors import mean_where, unit
from ctd_jax.settings.options import PerSeed


class MaskedCodebook(Codebook):
    """Acts as a codebook of just the words that its statistic `live` marks.

    It chooses words as an adaptive vocabulary does, and so needs that setting.

    Attributes:
        live_words: how many of its words start live.
        fixed: the marks never change. Otherwise it adapts from there, as any such vocabulary does.
    """

    live_words: float | PerSeed = 1.0
    fixed: bool = True

    def _initial_words(self) -> Array:
        """Code words start within ±1 over their number."""
        return super()._initial_words() * (self.num_words / self.live_words)  # type: ignore[operator]

    def _initially_live(self) -> Array:
        return jnp.asarray(jnp.arange(self.num_words) < self.live_words, float)  # type: ignore[operator]

    def imitation_loss(self, latents: Array, message: Message) -> Array:
        logits = IMITATION_SCALE * unit(latents) @ jax.lax.stop_gradient(unit(self.codebook.value)).T
        log_probs = jax.nn.log_softmax(jnp.where(self.usable_words(), logits, jnp.finfo(logits.dtype).min / 2))
        return -mean_where(jnp.take_along_axis(log_probs, message.words, axis=1), message.mask)

    def revise(self, latents: Array, message: Message, progress: Array) -> None:
        """To a restart, the other words look like busy copies of a live one, and an even share is that of the live."""
        super().revise(latents, message, progress)
        if not self.fixed:
            return
        live, words, share = self.usable_words(), self.codebook.value, self.live.value.mean()
        copies = jnp.where(live[:, None], words, words[live.argmax()])
        usage = jnp.where(live, self.usage.value * share, jnp.inf)
        restarted, usage = self._restart(copies, usage, self._project(latents), progress)
        self.codebook.value = jnp.where(live[:, None], restarted, words)
        self.usage.value = jnp.where(live, usage / share, 0)

    def _adapt(self, codebook: Array, usage: Array, latents: Array, progress: Array) -> tuple[Array, Array]:
        return (codebook, usage) if self.fixed else super()._adapt(codebook, usage, latents, progress)
