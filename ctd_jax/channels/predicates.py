"""A codebook whose words are predicates. It is ours, and is the channel of the game `naming`."""

from collections.abc import Mapping
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.channels.base import Channel
from ctd_jax.channels.message import Message, Reading
from ctd_jax.errors import UserError
from ctd_jax.functional import View, masked_mean
from ctd_jax.functional.predicates import affinities, contrasts, distinct_words, rivals_among, true_words
from ctd_jax.functional.types import Encodings, Latents, Mask, Variables, WordIds
from ctd_jax.settings.reading import reads

RATE = 0.03  # Of the running statistics.
LIVE_USAGE = 0.2  # A word is live while it is used this often, beside the busiest.
NEW_USAGE = 0.1  # A word that is used less has no settled frequency.
RAREST = 1e-6  # A word's frequency stays so far from 0 and from 1.
UNSAID = -1e4  # The support of a word that is not live.


@reads(Channel, channel="adaptive_length")
class Predicates(Channel):
    """A word is a vector and a bias, which give the log-odds that it is true of an encoding.

    A round's latent is its `support` for each word. In training, the rounds of a batch get different words. Otherwise
    only live words are said, so spare ones do no harm.
    """

    has_codebook: ClassVar[bool] = True

    def setup(self) -> None:
        count = self.num_words
        self.words = self.param("words", nn.initializers.lecun_uniform(-1, -2), (count, self.latent))
        self.biases = self.param("biases", nn.initializers.zeros, (count,))
        self.usage = self.variable("stats", "usage", jnp.zeros, count)
        self.frequencies = self.variable("stats", "frequencies", jnp.full, count, 0.5)
        self.affinities = self.variable("stats", "affinities", jnp.zeros, (count, count))

    def log_odds(self, encodings: Encodings, vectors: Array | None = None) -> Array:
        """Returns `[..., encodings]` log-odds for the `vectors` of a message, or else for every word."""
        vectors = self._vectors() if vectors is None else vectors
        return vectors[..., :-1] @ encodings.T + vectors[..., -1:]

    def support(self, log_odds: Array, targets: Mask) -> Latents:
        """Returns `[rounds, words]`: the mean log-probability of each word over each round's targets.

        A lone word should be the most telling. So there Bayes' rule counts a word's frequency once, and not once for
        each target, which prefers "penguin" to "bird" when all the targets are penguins.
        """
        support = masked_mean(targets, jax.nn.log_sigmoid(log_odds).T)
        if self.length > 1:
            return support
        repeats = 1 - 1 / jnp.maximum(targets.sum(axis=1, keepdims=True), 1)
        return support - repeats * jnp.log(self.frequencies.value)

    def training_support(self, log_odds: Array, view: View, weights: Array) -> Latents:
        """Takes the place of `support` while the words are still being learned, and their odds are not calibrated.

        A word fits a round if it sets the targets apart, is true about as often as they come, and is in use.
        """
        usage, misfit = self.usage.value, jnp.abs(jnp.log(_shares(view, weights)[:, None] / self.frequencies.value))
        return contrasts(log_odds, view.targets, weights) + usage - jnp.minimum(usage / NEW_USAGE, 1) * misfit

    def send(self, latents: Latents, length: int, blend: Array, training: bool) -> Message:
        if latents.shape[1:] != (self.num_words,):
            raise UserError(
                f"Predicates takes [rounds, {self.num_words}] latents from its `support`, not {latents.shape}."
            )
        latents, live = jax.lax.stop_gradient(latents), self.usable_words()
        if training and length == 1:
            return self.spell(distinct_words(latents)[:, None], ended=False)
        choose = jax.vmap(true_words, (0, None, None))
        words, worthwhile = choose(jnp.where(live, latents, UNSAID), self.rivals(jnp.arange(self.num_words)), length)
        said = worthwhile.at[:, 0].set(True) if self.settings.adaptive_length else live[words]
        return self.spell(words, ended=False)._replace(mask=said & live[words])

    def spell(self, words: WordIds, ended: bool) -> Message:
        return Message(words, self._vectors()[words], jnp.ones(words.shape, bool), jnp.zeros(len(words)))

    def read(self, message: Message) -> Reading:
        """Keeps the words apart, each as one meaning, since all of them must hold."""
        return Reading(message.vectors.swapaxes(0, 1), message.mask.T / jnp.maximum(message.mask.sum(axis=1), 1))

    def usable_words(self) -> Array:
        return _live(self.usage.value)

    def rivals(self, words: WordIds) -> Array:
        """Marks the pairs of these words that exclude each other, as the values of one attribute do."""
        return rivals_among(words, self.affinities.value < 0, self.frequencies.value * self.usable_words())

    def remember(self, words: WordIds, view: View, weights: Array) -> None:
        """Updates how often the words of these rounds are used, how often they are true, and which hold together."""
        usage = (1 - RATE) * self.usage.value + RATE * jnp.zeros(self.num_words).at[words].set(1)
        frequencies, pairs = self.frequencies.value[words], (words[:, None], words)
        frequencies += RATE / usage[words] * (_shares(view, weights) - frequencies)
        together = affinities(view.targets, view.distractors, weights)
        self.usage.value, self.frequencies.value = usage, self.frequencies.value.at[words].set(frequencies)
        self.affinities.value = self.affinities.value.at[pairs].add(RATE * (together - self.affinities.value[pairs]))

    @nn.nowrap
    def evidence(self, variables: Variables, latents: np.ndarray, words: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Is each word's log-odds, or 0 for one that is not live."""
        log_probs = np.minimum(latents, -np.finfo(np.float32).tiny)
        return (log_probs - np.log(-np.expm1(log_probs))) * _live(np.asarray(variables["stats"]["usage"]))

    @nn.nowrap
    def check_length(self, length: int) -> None:
        if length > self.num_words:
            raise UserError(
                f"A message of {length} words is longer than the codebook of {self.num_words}, and words do not "
                "repeat; lower channel.message_length or raise channel.num_words."
            )

    @nn.nowrap
    def message_length(self, phrase_length: int) -> int:
        """A sender that chooses its length may say twice the longest phrase, so the limit tells it nothing."""
        usual = min(2 * phrase_length, self.num_words) if self.settings.adaptive_length else phrase_length
        return self.settings.message_length or usual

    @nn.nowrap
    def longest_message(self, phrase_length: int) -> int:
        return min(self.message_length(phrase_length), self.num_words)

    @nn.nowrap
    def summary(self, stats: Mapping[str, np.ndarray]) -> dict[str, float]:
        return {"live_words": int(_live(stats["usage"]).sum())}

    def _vectors(self) -> Array:
        """Each word's vector, with its bias as one more number. A bias starts from the word's frequency."""
        return jnp.column_stack([self.words, self.biases + jax.scipy.special.logit(self.frequencies.value)])


def _shares(view: View, weights: Array) -> Array:
    """Returns the share of each round's objects that are targets."""
    return ((view.targets @ weights) / ((view.targets | view.distractors) @ weights)).clip(RAREST, 1 - RAREST)


def _live(usage: Array | np.ndarray) -> Array:
    return usage >= LIVE_USAGE * usage.max()  # type: ignore[return-value]
