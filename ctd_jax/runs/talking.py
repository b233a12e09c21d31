"""Has the trained agents of a game with one message speak or listen alone. Both go through the game's own `play`."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.channels.part import CHANNEL, SENDER
from ctd_jax.errors import UserError
from ctd_jax.functional.types import Inputs, Mask, Variables, WordIds
from ctd_jax.functional.vectors import Data
from ctd_jax.games import Interaction, Mref
from ctd_jax.training import binding
from ctd_jax.training.binding import Modules
from ctd_jax.training.evaluation import block_key
from ctd_jax.training.hyperparameters import Hyperparameters
from ctd_jax.training.programs import Flags
from ctd_jax.training.state import take

BATCH = 64
EACH_ALONE = np.eye(BATCH, dtype=bool), np.zeros((BATCH, BATCH), bool)  # The targets, and the distractors.


class Spoken(NamedTuple):
    """A message for each object. `evidence` is `[objects, words]`, as `Channel.evidence` gives it."""

    words: np.ndarray
    mask: np.ndarray
    evidence: np.ndarray

    @property
    def messages(self) -> list[list[int]]:
        return [words[mask].tolist() for words, mask in zip(self.words, self.mask, strict=True)]


class Talker:
    """Compiles each half of a round once, for any seed's variables. XLA leaves out the half that is not asked for.

    The game needs the method `batch_of`. There is no noise.
    """

    def __init__(self, game: Mref, agents: Modules, seeds: int = 1, flags: Flags | None = None) -> None:
        self._parts = game, binding.without_noise(agents)
        self._channel, self._hyperparameters = agents[CHANNEL], Hyperparameters.of(self._parts, seeds)
        self._speak = jax.jit(self._said, static_argnums=2, compiler_options=dict(flags) if flags else None)
        self._features = jax.jit(self._seen, compiler_options=dict(flags) if flags else None)
        self.listen = jax.jit(self.scores, static_argnums=2)
        self.listen_to_each = jax.jit(jax.vmap(self.scores, (None, 0, None, None)), static_argnums=2)

    def speak(self, variables: Variables, inputs: np.ndarray, targets: int, length: int) -> list[int]:
        """Returns one message about the first so many inputs. Any others are distractors."""
        is_target = np.arange(len(inputs))[None] < targets
        words, mask, _ = self._speak(variables, take(self._hyperparameters, 0), length, inputs, is_target, ~is_target)
        return np.asarray(words[0])[np.asarray(mask[0])].tolist()

    def speak_of_each(self, variables: Variables, inputs: np.ndarray, length: int, row: int = 0) -> Spoken:
        """Returns a message about each input as the only target, with the hyperparameters of the seed in `row`."""
        speak = functools.partial(self._speak, jax.device_put(variables), take(self._hyperparameters, row), length)
        parts = [speak(batch, *EACH_ALONE) for batch in _batches(inputs)]
        words, mask, latents = (np.concatenate(column)[: len(inputs)] for column in zip(*parts, strict=True))
        of_channel = {name: tree[CHANNEL] for name, tree in variables.items() if CHANNEL in tree}
        return Spoken(words, mask, self._channel.evidence(of_channel, latents, words, mask))

    def features_of(self, variables: Variables, inputs: np.ndarray, row: int = 0) -> np.ndarray:
        """Returns `[inputs, size]`: the `features` of the sender's encoder or, if it has none, the sender's latents."""
        seen = functools.partial(self._features, jax.device_put(variables), take(self._hyperparameters, row))
        return np.concatenate([seen(batch) for batch in _batches(inputs)])[: len(inputs)]

    def scores(self, variables: Variables, words: WordIds, ended: bool, candidates: Inputs) -> Array:
        """Returns the receiver's score for each candidate, in a round whose message is replaced by `words`."""

        def replaced(method: Callable, args: tuple, kwargs: dict, context: nn.module.InterceptorContext) -> object:
            if context.method_name == "send" and context.module.path == (CHANNEL,):
                return context.module.spell(words[None], ended)
            return method(*args, **kwargs)

        everyone, hyperparameters = jnp.ones((1, 1), bool), take(self._hyperparameters, 0)
        with nn.intercept_methods(replaced):
            shown = candidates[:1], everyone, ~everyone, candidates
            return self._play(variables, hyperparameters, self._channel.length, *shown).scores[0]

    def _said(
        self, variables: Variables, floats: Hyperparameters, length: int, inputs: Inputs, *masks: Mask
    ) -> tuple[Array, Array, Array]:
        interaction = self._play(variables, floats, length, inputs, *masks, inputs)
        return interaction.message.words, interaction.message.mask, interaction.latents

    def _seen(self, variables: Variables, floats: Hyperparameters, inputs: Inputs) -> Array:
        found = []

        def noted(method: Callable, args: tuple, kwargs: dict, context: nn.module.InterceptorContext) -> object:
            result = method(*args, **kwargs)
            if context.method_name == "features" and context.module.path == (SENDER, "encoder"):
                found.append(result)
            return result

        with nn.intercept_methods(noted):
            latents = self._play(variables, floats, self._channel.length, inputs, *EACH_ALONE, inputs).latents
        return (found[-1] if found else latents).reshape(len(inputs), -1)

    def _play(self, variables: Variables, floats: Hyperparameters, length: int, *shown: Data) -> Interaction:
        game, agents = floats.applied_to(self._parts)
        agents = {**agents, CHANNEL: agents[CHANNEL].clone(length=length)}
        interaction = binding.evaluate(game, agents, variables, game.batch_of(*map(jnp.asarray, shown)), block_key(0))
        if len(interaction.turns) != 1:
            raise UserError(
                f"A round of this game has {len(interaction.turns)} turns, so neither agent can play alone; "
                "use load(DIR)[seed].play."
            )
        return interaction


def _batches(inputs: np.ndarray) -> Iterator[np.ndarray]:
    """The last input fills up the last batch."""
    return (inputs.take(start + np.arange(BATCH), axis=0, mode="clip") for start in range(0, len(inputs), BATCH))
