"""Iterated learning: before it plays, a new sender learns a sample of its predecessor's messages."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.channels.part import LOGS, SENDER
from ctd_jax.functional.vectors import PyTree
from ctd_jax.training.state import Owner, State, join, split
from ctd_jax.training.step import Hyperparameters, Learner, StepInputs


def take_lesson(
    learner: Learner, steps: int, sample: int, own: tuple[State, Owner, Hyperparameters], inputs: StepInputs
) -> Owner:
    """Returns the pupil after so many steps on the same `sample` of rounds, with its optimiser still new.

    `own` has the state of a lone pair whose sender is the teacher, and the pupil. Nothing else learns.
    """
    state, pupil, hyperparameters = own
    moment = learner.moment(state, hyperparameters, inputs)._replace(blend=jnp.ones(()))

    def taught(batch: Array | int) -> tuple[PyTree, PyTree]:
        rounds = learner.draw(jax.random.fold_in(moment.key, batch), inputs.sampler)[1]
        return rounds, learner.scored(state.owners, moment, rounds).message

    size = len(jax.eval_shape(taught, 0)[1].words)

    def step(learning: Owner, number: Array) -> tuple[Owner, None]:
        rounds, message = taught(batch := number % math.ceil(sample / size))

        def loss(params: PyTree) -> tuple[Array, PyTree]:
            variables, rngs = join(state.owners._replace(sender=Owner(params, learning.stats))), {"channel": moment.key}
            outcome, changed = moment.game.apply(
                variables,
                inputs.stimuli,
                rounds,
                learner.length,
                moment.blend,
                True,
                rngs=rngs,
                mutable=["stats", LOGS],
            )
            losses: PyTree = moment.game.apply(variables, outcome.latents, message, method="imitation_loss", rngs=rngs)
            return jnp.mean(losses, where=batch * size + jnp.arange(size) < sample), changed

        gradient, changed = jax.grad(loss, has_aux=True)(learning.params)
        learning = learning._replace(stats=split(changed, learner.game.owner_of).sender.stats)
        return learner.stepped(SENDER, learning, learner.clipped(gradient), hyperparameters.learning_rate), None

    return jax.lax.scan(step, pupil, jnp.arange(steps))[0]._replace(optimiser=pupil.optimiser)
