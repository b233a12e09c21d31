"""A signalling game with your own agents, on arrays in memory: the receiver names both attributes of an object."""

import flax.linen as nn
import numpy as np
import optax
from jax import Array

import ctd_jax
from ctd_jax import channels


class Network(nn.Module):
    outputs: int

    @nn.compact
    def __call__(self, inputs: Array, training: bool) -> Array:
        hidden = nn.relu(nn.BatchNorm(use_running_average=not training, momentum=0.9)(nn.Dense(128)(inputs)))
        return nn.Dense(self.outputs)(nn.Dropout(0.1, deterministic=not training)(hidden))


class Lewis(ctd_jax.Game):
    def play(self, agents: dict, objects: Array, key: Array, *, training: bool) -> tuple[Array, ctd_jax.Interaction]:
        latents = agents["sender"](nn.one_hot(objects, 6).reshape(-1, 12), training)
        turn = agents["channel"](latents, training)
        logits = agents["receiver"](turn.meaning, training).reshape(-1, 2, 6)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, objects).sum(axis=1)
        correct = (logits.argmax(axis=-1) == objects).all(axis=1)
        return losses, ctd_jax.Interaction([turn], correct=correct, phrases=objects)


objects = np.array([(colour, shape) for colour in range(6) for shape in range(6)])
data = {"train": objects, "validation": objects}  # Nothing is held out, so accuracy measures only the fit.
channel = channels.Gumbel(num_words=16, latent=32, length=2)  # Or channels.Reinforce, or channels.Codebook.
agents = {"sender": Network(32), "channel": channel, "receiver": Network(12)}

trained = ctd_jax.fit(Lewis(), agents, data, [ctd_jax.Stage("train", steps=1000)], seeds=5)
print(trained.scores[["seed", "acc", "topsim"]])
