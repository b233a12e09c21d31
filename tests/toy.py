"""A tiny game as a user would write it: the receiver names the number that the sender saw."""

import flax.linen as nn
import numpy as np
import optax

import ctd_jax
from ctd_jax.channels import Codebook

DATA = dict.fromkeys(("train", "validation", "test"), np.arange(4))


class Network(nn.Module):
    outputs: int

    @nn.compact
    def __call__(self, inputs, training):
        hidden = nn.BatchNorm(use_running_average=not training, momentum=0.8)(nn.Dense(16)(inputs))
        self.sow("intermediates", "hidden", hidden)
        return nn.Dense(self.outputs)(nn.Dropout(0.05, deterministic=not training)(nn.relu(hidden)))

    def mode(self, training):
        return training


class Naming(ctd_jax.Game):
    batch_size = 250

    def play(self, agents, numbers, key, *, training):
        turn = agents["channel"](agents["sender"](nn.one_hot(numbers, 4), training), training)
        logits = agents["receiver"](turn.meaning, training=training)
        modes = (agents["sender"].mode(training) + agents["receiver"].mode(training)) / 2
        values = {"is_odd": numbers % 2, "in_training": modes + 0 * numbers}
        record = ctd_jax.Interaction([turn], correct=logits.argmax(axis=1) == numbers, phrases=numbers, values=values)
        return optax.softmax_cross_entropy_with_integer_labels(logits, numbers), record


def agents():
    return {"sender": Network(8), "channel": Codebook(4, 8), "receiver": Network(4)}
