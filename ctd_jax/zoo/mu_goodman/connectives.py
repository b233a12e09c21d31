"""A channel whose spare words learn to join and to negate the words for features. This method is ours.

Each spare word has a table that says how true it is, given the truth of what stands to its left and to its right. With
nothing to its left, it is read as if that were the opposite of its right. So one table serves both uses, and the game
decides which a word is good for. A message is read from left to right, in these slots:

    [spare] feature   [spare [spare] feature]   [spare [spare] feature]

The sender says the message that, by its own reading, best tells its targets from its distractors.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax import reads
from ctd_jax.channels import Channel, Message, Reading
from ctd_jax.zoo.mu_goodman.rounds import IS_TARGET

SHORTLIST = 12  # The sender considers so many features: those on which its targets and distractors differ most.
BEAM = 512  # It tries a third literal after so many messages of two. Many of the best ones say the same.
SILENT = -1  # In an empty slot.
NEVER = 1e9
USAGE_RATE = 0.2  # Of the running share of messages that hold a word.
DEAD_USAGE = 0.05
SAME_TABLE = 0.3  # Two tables that differ nowhere by so much mean the same.
LAST_RESTART = 0.7  # Share of a stage after which a restarted word would have no time to settle.
# A table's row is the truth on the left, and its column the truth on the right.
AND, OR, NOT = [[0, 0], [0, 1]], [[0, 1], [1, 1]], [[0, 0], [1, 1]]
AVERAGING = [[-4, 0], [0, 4]]  # The log-odds of a table that takes the mean of its two sides, as CtD's receiver does.
FIXED_TABLES = {"given": [AND, OR, NOT], "and": [AND]}


class Candidates(NamedTuple):
    """Messages about one round: their `[n, slots]` words, and how true each is of the `[n, 20]` objects."""

    words: Array
    truths: Array


def joined(table: Array, left: Array | float, right: Array) -> Array:
    """Applies a `[..., 2, 2]` table to two probabilities, as if they were independent.

    >>> joined(jnp.array(OR), 0.5, jnp.array([0.0, 0.5, 1.0])).tolist()
    [0.5, 0.75, 1.0]
    """
    if_false, if_true = (table[..., row, :1] + right * (table[..., row, 1:] - table[..., row, :1]) for row in (0, 1))
    return if_false + left * (if_true - if_false)


def prefixed(table: Array, right: Array) -> Array:
    """Applies a `[..., 2, 2]` table that has nothing to its left.

    >>> prefixed(jnp.array(NOT), jnp.array([0.0, 0.25])).tolist()
    [1.0, 0.75]
    """
    return (1 - right) * table[..., 1, :1] + right * table[..., 0, 1:]


@reads()
class Connectives(Channel):
    """Takes `[rounds, features, 20]` latents: how true each feature's word is of each of the sender's objects.

    Attributes:
        features: so many words name features, and the others are spare.
        tables: `learned`, `given` for and, or and not, or `and` for conjunctions of features alone.
        word_cost, exploration, start: as in the section `concepts` of the config.
    """

    features: int = 0
    tables: str = "learned"
    word_cost: float = 0.3
    exploration: float = 0.1
    start: str = "average"

    def setup(self) -> None:
        if self.tables == "learned":
            self.logits = self.variable("params", "logits", lambda: self._new_logits(self.make_rng("params")))
            self.usage = self.variable("stats", "usage", jnp.ones, self.num_words - self.features)

    def revise(self, latents: Array, message: Message, progress: Array) -> None:
        """Restarts a spare word that is hardly said, or that means what an earlier one does."""
        if self.tables != "learned":
            return
        said = (message.words[..., None] == np.arange(self.features, self.num_words)) & message.mask[..., None]
        tables = self.truth_tables().reshape(-1, 4)
        repeats = jnp.tril(jnp.abs(tables[:, None] - tables).max(axis=-1) < SAME_TABLE, -1).any(axis=1)
        usage = self.usage.value + USAGE_RATE * (said.any(axis=1).mean(axis=0) * ~repeats - self.usage.value)
        dead = (usage < DEAD_USAGE) & (progress < LAST_RESTART)
        self.logits.value = jnp.where(
            dead[:, None, None], self._new_logits(self.make_rng("channel")), self.logits.value
        )
        self.usage.value = jnp.where(dead, 1.0, usage)

    def _new_logits(self, key: Array) -> Array:
        noise = jax.random.normal(key, (self.num_words - self.features, 2, 2))
        return noise + np.array(AVERAGING) * (self.start == "average")

    def truth_tables(self) -> Array:
        """Returns the spare words' `[words, 2, 2]` tables."""
        return (
            jax.nn.sigmoid(self.logits.value)
            if self.tables == "learned"
            else jnp.array(FIXED_TABLES[self.tables], float)
        )

    def send(self, latents: Array, length: int, blend: Array, training: bool) -> Message:
        keys = jax.random.split(self.make_rng("channel"), len(latents)) if training else None
        tables = jax.lax.stop_gradient(self.truth_tables())
        search = Search(tables, self.tables != "and", self.word_cost, self.exploration)
        slots = jax.vmap(search.best, (0, None, 0))(jax.lax.stop_gradient(latents), (length + 2) // 3, keys)
        return self.spell(slots.clip(0), ended=False)._replace(mask=slots != SILENT)

    def spell(self, words: Array, ended: bool) -> Message:
        return Message(words, words[..., None].astype(float), jnp.ones(words.shape, bool), jnp.zeros(len(words)))

    def read(self, message: Message) -> Reading:
        """A message has no meaning apart from the objects; see `truth`."""
        return Reading(jnp.zeros((1, len(message.words), 0)), jnp.ones((1, len(message.words))))

    def truth(self, message: Message, truths: Array) -> Array:
        """Returns how true each message is of its round's objects, given `[rounds, features, 20]` of its words."""
        tables, rounds = self.truth_tables()[(message.words - self.features).clip(0)], jnp.arange(len(truths))

        def literal(slot: int) -> Array:
            bare = truths[rounds, message.words[:, slot]]
            return jnp.where(message.mask[:, slot - 1, None], prefixed(tables[:, slot - 1], bare), bare)

        truth = literal(1)
        for slot in range(4, message.words.shape[1], 3):
            truth = jnp.where(message.mask[:, slot, None], joined(tables[:, slot - 2], truth, literal(slot)), truth)
        return truth


class Search(NamedTuple):
    """Finds the message with the least squared error on a round's objects, plus `word_cost` for each word."""

    tables: Array
    prefixes: bool  # Whether a spare word may stand before a feature.
    word_cost: float
    exploration: float

    def best(self, truths: Array, literals: int, key: Array | None) -> Array:
        """Returns the slots of a message of at most so many literals. With a `key`, the errors are noisy."""
        first = last = self._literals(truths)
        errors, winners = self._errors(first), []
        for count in range(1, literals + 1):
            if count > 1:
                beam = jax.lax.top_k(-errors, min(BEAM, len(errors)))[1]
                last, allowed = self._extended(Candidates(last.words[beam], last.truths[beam]), first, len(truths))
                errors = jnp.where(allowed, self._errors(last), NEVER)
            noise = 0 if key is None else jax.random.gumbel(jax.random.fold_in(key, count), errors.shape)
            row = jnp.argmin(noisy := errors - self.exploration * noise)
            winners.append((noisy[row], jnp.pad(last.words[row], (0, 3 * (literals - count)), constant_values=SILENT)))
        least, words = map(jnp.stack, zip(*winners, strict=True))
        return words[least.argmin()]

    def _literals(self, truths: Array) -> Candidates:
        """Each feature of the shortlist, bare and after each spare word."""
        features = jax.lax.top_k(jnp.abs(truths @ (IS_TARGET - 0.5)), min(SHORTLIST, len(truths)))[1]
        tables = self.tables[: len(self.tables) * self.prefixes]
        prefixes = np.append(SILENT, len(truths) + np.arange(len(tables)))
        values = jnp.concatenate([truths[features][None], prefixed(tables[:, None], truths[features])])
        words = jnp.stack(jnp.meshgrid(prefixes, features, indexing="ij"), axis=-1)
        return Candidates(words.reshape(-1, 2), values.reshape(-1, len(IS_TARGET)))

    def _extended(self, heads: Candidates, tails: Candidates, features: int) -> tuple[Candidates, Array]:
        """Joins each head to each tail by each spare word. The first two features keep the order of their words."""
        shape = len(heads.words), len(self.tables), len(tails.words)
        spares = features + np.arange(len(self.tables))[:, None, None]
        parts = heads.words[:, None, None], spares, tails.words
        words = jnp.concatenate([jnp.broadcast_to(part, (*shape, part.shape[-1])) for part in parts], axis=-1)
        words = words.reshape(-1, words.shape[-1])
        truths = joined(self.tables[:, None], heads.truths[:, None, None], tails.truths)
        allowed = (words[:, 1] < words[:, 4]) & (words[:, 1:-1:3] != words[:, -1:]).all(axis=1)
        return Candidates(words, truths.reshape(len(words), -1)), allowed

    def _errors(self, candidates: Candidates) -> Array:
        squares = jnp.sum((candidates.truths - IS_TARGET) ** 2, axis=-1)
        return squares + self.word_cost * jnp.sum(candidates.words != SILENT, axis=-1)
