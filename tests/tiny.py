"""A game so small that a test of the training code spends its time on what it tests."""

import flax.linen as nn
import numpy as np
import optax

import ctd_jax
from ctd_jax.channels import Codebook
from ctd_jax.training.trainer import SeedGroup


class Linear(nn.Module):
    """Has running statistics, which only count its training steps."""

    outputs: int

    @nn.compact
    def __call__(self, inputs, training):
        steps = self.variable("stats", "steps", np.zeros, (), np.float32)
        if training:
            steps.value += 1
        return nn.Dense(self.outputs, name="layer")(inputs)


class Naming(ctd_jax.Game):
    """The receiver says which of four objects the sender saw."""

    batch_size = 250

    def play(self, agents, objects, key, *, training):
        turn = agents["channel"](agents["sender"](nn.one_hot(objects, 4), training), training)
        logits = agents["receiver"](turn.meaning, training)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, objects)
        return losses, ctd_jax.Interaction([turn], correct=logits.argmax(axis=-1) == objects, phrases=objects)


# At this `dead_usage` a word is restarted at every step.
GAME, CHANNEL = Naming(), Codebook(4, 8, shared_name="codebook").configure(dead_usage=1.0)
AGENTS = {"sender": Linear(8), "channel": CHANNEL, "receiver": Linear(4)}
DATA = dict.fromkeys(("train", "validation"), np.arange(4))
SEEDS = SeedGroup([0, 1])  # It keeps the compiled programs from one test to the next.


def stage(name="first", **fields):
    """Returns a stage of ten steps, which keeps its last state."""
    return ctd_jax.Stage(name, **{"steps": 10, "validations": 1, "select_by": "last"} | fields)


def fit(*stages, agents=AGENTS, **options):
    return ctd_jax.fit(GAME, agents, DATA, stages, seeds=SEEDS, **options)


def run(workdir, *stages, progress=None, **changes):
    """Trains the stages in a run folder. It needs the fixture `registries`."""
    ctd_jax.SETUPS["tiny"] = lambda: ctd_jax.Setup(GAME, AGENTS, DATA, stages)
    keys = {"setup": "tiny", "num_seeds": 2, "evaluation": {"rounds": 20, "validation_rounds": 20}}
    return ctd_jax.run(keys | changes, workdir, progress)
