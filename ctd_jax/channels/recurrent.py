"""What the Gumbel, quantized and REINFORCE channels share: networks that say and read words in turn (appendix G)."""

from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from ctd_jax.channels.base import Channel
from ctd_jax.channels.message import Message, Reading
from ctd_jax.channels.networks import INIT, NETWORKS
from ctd_jax.functional.vectors import PyTree
from ctd_jax.settings.options import is_on
from ctd_jax.settings.reading import is_set, reads


class Token(NamedTuple):
    """One place of a batch of messages. `end` is the chance that it is the end token, which is 0 or 1 when scoring."""

    word: Array
    vector: Array
    end: Array
    log_prob: Array | None = None
    entropy: Array | None = None
    chances: Array | None = None


@reads(Channel, channel="network hidden embedding end_token shuffle", training="continuous_share")
@reads(channel="length_cost", when=is_set("channel.end_token"))
class Recurrent(Channel):
    """A subclass says how many numbers the network emits per place, and how they become a token."""

    reads_in_order: ClassVar[bool] = True
    speaking: ClassVar[tuple[str, ...]] = ("start", "first_state", "outputs")
    listening: ClassVar[tuple[str, ...]] = ("meaning",)

    @property
    def token_size(self) -> int:
        """How many numbers the network emits per place."""
        return self.num_words + self.settings.end_token

    @property
    def can_end(self) -> bool:
        return self.settings.end_token

    @property
    def reader_name(self) -> str:
        """The name of the receiver's network among the variables."""
        return f"receiver_{self.settings.network}"

    def emit(self, outputs: Array, training: bool) -> Token:
        """Turns `[rounds, token_size]` outputs into one place's token."""
        raise NotImplementedError

    def token_vectors(self, words: Array) -> Array:
        """Returns the vectors that `emit` gives for these word ids when it is scored."""
        return jax.nn.one_hot(words, self.token_size)

    def token_loss(self, outputs: Array, vectors: Array) -> Array:
        """Returns how far `[..., token_size]` outputs are from being emitted as these scored vectors."""
        return optax.softmax_cross_entropy(outputs, vectors)

    def setup(self) -> None:
        embedding = self.settings.embedding
        self.start = self.param("start", nn.initializers.zeros, (embedding,))
        self.sender_embedding = nn.Dense(embedding, kernel_init=INIT)
        self.outputs = self.output_layer()
        self.receiver_embedding = nn.Dense(embedding, kernel_init=nn.initializers.normal(1.0))
        self.setup_cells()

    @nn.nowrap
    def output_layer(self) -> nn.Module:
        return nn.Dense(self.token_size, kernel_init=INIT)

    def setup_cells(self) -> None:
        """Builds the recurrent cells, and the layers that join them to the latents."""
        hidden = self.settings.hidden
        self.first_state: Any = nn.Dense(hidden, kernel_init=INIT)
        self.sender_cell: Any = NETWORKS[self.settings.network].cell(hidden)
        setattr(self, self.reader_name, NETWORKS[self.settings.network].reader(hidden))
        self.meaning: Any = nn.Dense(self.latent, kernel_init=INIT)

    def first_carry(self, latents: Array) -> PyTree:
        """Returns the state in which the sender's cell starts."""
        first = self.first_state(nn.standardize(latents, variance=latents.var(axis=-1, keepdims=True)))
        first = first.astype(float)  # Under x64 the later states are double, and a scan keeps one type.
        return first, first

    def send(self, latents: Array, length: int, blend: Array, training: bool) -> Message:
        def place(channel: Recurrent, carry: Any, _: None) -> tuple[Any, Token]:
            state, output = channel.sender_cell(*carry)
            token = channel.emit(channel.outputs(output), training)
            return (state, channel.sender_embedding(token.vector)), token

        self.check_latents(latents)
        return self.message_of(self._in_turn(place, latents, length, None), latents, blend, training)

    def imitation_loss(self, latents: Array, message: Message) -> Array:
        """Sums `token_loss` up to the end token, with the message's own words as the inputs."""

        def place(channel: Recurrent, carry: Any, vector: Array) -> tuple[Any, Array]:
            state, output = channel.sender_cell(*carry)
            return (state, channel.sender_embedding(vector)), channel.token_loss(channel.outputs(output), vector)

        losses = self._in_turn(place, latents, message.words.shape[1], message.vectors)
        return jnp.sum(losses * up_to_the_end(message.mask), axis=1)

    def loss(self, message: Message, task_loss: Array, training: bool) -> Array:
        return message.penalty + self.cost_of_length(message)

    @nn.nowrap
    def cost_of_length(self, message: Message) -> Array | float:
        """Is `channel.length_cost` for each word that a message is expected to have before it ends."""
        if not is_on(self.settings.length_cost) or message.ends is None or not self.can_end:
            return 0.0
        return self.settings.length_cost * jnp.cumprod(1 - message.ends, axis=1).sum(axis=1)

    @nn.nowrap
    def _in_turn(self, place: Any, latents: Array, length: int, inputs: Array | None) -> Any:
        """Stacks along the second axis what `place` returns for each place of a message."""
        rngs: Any = {"params": False, "channel": True}
        scan = nn.scan(place, variable_broadcast=True, split_rngs=rngs, length=length, in_axes=1, out_axes=1)
        carry = NETWORKS[self.settings.network].begin(self.first_carry(latents), length)
        start = jnp.tile(self.start, (len(latents), 1)).astype(float)
        return scan(self, (carry, start), inputs)[1]

    @nn.nowrap
    def message_of(self, tokens: Token, latents: Array, blend: Array, training: bool) -> Message:
        """Takes `[rounds, length]` tokens."""
        ended = tokens.end > 0.5
        mask = jnp.cumsum(ended, axis=1) == 0
        message = Message(tokens.word, tokens.vector, mask, jnp.zeros(len(latents)), ends=tokens.end)
        if training:
            message = message._replace(shortcut=Reading(latents[None], jnp.full((1, len(latents)), 1 - blend)))
        if tokens.log_prob is None or tokens.entropy is None:
            return message
        chosen = up_to_the_end(mask)  # The end token is a choice too.
        entropy = jnp.sum(tokens.entropy * chosen, axis=1) / chosen.sum(axis=1)
        bonus = self.settings.entropy_bonus * entropy
        if is_on(self.settings.diversity_bonus) and tokens.chances is not None:
            bonus += self.settings.diversity_bonus * diversity(tokens.chances)
        return message._replace(log_prob=jnp.sum(tokens.log_prob * chosen, axis=1), penalty=-bonus)

    def spell(self, words: Array, ended: bool) -> Message:
        vectors = self.token_vectors(words)
        if ended:
            vectors = jnp.pad(vectors, ((0, 0), (0, 1), (0, 0))).at[:, -1, -1].set(1)
        ends = vectors[..., -1] * self.settings.end_token
        return Message(jnp.pad(words, ((0, 0), (0, int(ended)))), vectors, ends == 0, jnp.zeros(len(words)), ends)

    def transmit(self, message: Message) -> Message:
        """A full message that loses words arrives as any shorter one does, with an end token after what is left.

        With blanks there instead, the receiver would know that it was full, even if no word arrived.
        """
        arrived = super().transmit(message)
        if not (self.can_end and is_on(self.settings.drop)):
            return arrived
        return self._closed(arrived, message.mask.all(axis=1, keepdims=True))

    def receive(self, words: Array, mask: Array) -> Message:
        message = super().receive(jnp.where(mask, words, 0), mask)
        return self._closed(message, True) if self.can_end else message

    @nn.nowrap
    def _closed(self, message: Message, chosen: Array | bool) -> Message:
        """Puts an end token after the last word of the `chosen` messages, where they have room for one."""
        if message.ends is None:
            return message
        closes = chosen & (jnp.arange(message.mask.shape[1]) == message.mask.sum(axis=1, keepdims=True))
        end_token = jax.nn.one_hot(self.token_size - 1, self.token_size, dtype=message.vectors.dtype)
        vectors = jnp.where(closes[..., None], end_token, message.vectors)
        return message._replace(vectors=vectors, ends=jnp.where(closes, 1, message.ends))

    def read(self, message: Message) -> Reading:
        """The continuous start bypasses both networks: words chosen before the encoders can see would stay merged."""
        return self._read_words(message).beside(message.shortcut)

    def _read_words(self, message: Message) -> Reading:
        outputs: Any = getattr(self, self.reader_name)(self.receiver_embedding(message.vectors))
        states = outputs.swapaxes(0, 1)
        if not self.settings.end_token or message.ends is None:
            return Reading(self.meaning(states[-1:]), jnp.ones((1, states.shape[1])))
        return Reading(self.meaning(states), stop_chances(message.ends).T)

    @nn.nowrap
    def categorical_token(self, vector: Array) -> Token:
        """Reads a one-hot or relaxed vector, whose last entry is the end token if there is one."""
        end = vector[:, -1] if self.settings.end_token else jnp.zeros(len(vector))
        return Token(vector.argmax(axis=-1), vector, end)


def stop_chances(ends: Array) -> Array:
    """Returns the chance that a message stops at each place. The last place takes whatever chance is left."""
    reaches = jnp.cumprod(jnp.concatenate([jnp.ones_like(ends[:, :1]), 1 - ends[:, :-1]], axis=1), axis=1)
    return reaches * ends.at[:, -1].set(1)


def up_to_the_end(mask: Array) -> Array:
    """Marks the words that were sent, and the end token after them."""
    return jnp.hstack([jnp.ones_like(mask[:, :1]), mask[:, :-1]])


def diversity(chances: Array) -> Array:
    """Returns the entropy of a whole batch's tokens, averaged over places, given `[rounds, length, tokens]` chances.

    It is high when all words are in use, however sure the sender is of each (Eccles et al., 2019).
    """
    shares = chances.mean(axis=0)
    return -jnp.sum(shares * jnp.log(shares + 1e-12), axis=-1).mean()
