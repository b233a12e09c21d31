"""A plain classifier on a run's inputs and labels, whose score stands beside the sender's `single_acc`."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from ctd_jax.agents import ENCODERS
from ctd_jax.agents.layers import Dense
from ctd_jax.functional.vectors import PyTree, mean_where
from ctd_jax.settings import AgentSettings, Settings
from ctd_jax.worlds import Observations, World
from ctd_jax.zoo.ctd.baselines import Baselines
from ctd_jax.zoo.ctd.gallery import inputs_of
from ctd_jax.zoo.ctd.labels import labels_of

RATES = (1, 3)  # Times DECOMPOSE's learning rate, for a network.
CHECKS = 10


def classify(world: World, settings: Settings) -> list[float]:
    """Returns the share of the scored split's objects with all known labels right. Each attribute has one value.

    On vectors this is logistic regression, which has no seed. On pictures it is the agents' encoder with a softmax for
    each attribute, for each seed. Both learn from the objects that the run trained on, and are tuned on validation.
    """
    training, validation, scored = map(world.labelled_in, ("train", "validation", settings.evaluation.split))
    if len(world.input_shape) == 1:
        return [_all_right(Baselines(world, settings).classified(scored), labels_of(world, scored))]
    network = _Network(world, settings, training)
    return [
        _all_right(network.named(network.best(seed, validation), scored), world.objects[scored])
        for seed in settings.seeds
    ]


def _all_right(named: np.ndarray, labels: np.ndarray) -> float:
    return float(((named == labels) | (labels < 0)).all(axis=1).mean())


def _inputs(world: World, rows: np.ndarray) -> np.ndarray:
    return inputs_of(world.stimuli, Observations(rows, rows, rows))


class _Heads(nn.Module):
    agents: AgentSettings
    columns: tuple[tuple[int, ...], ...]

    @nn.compact
    def __call__(self, inputs: Array, training: bool) -> Array:
        """Returns each concept's log-probability within its attribute."""
        encodings = ENCODERS[self.agents.encoder](self.agents, name="encoder")(inputs, training)
        logits = Dense(sum(map(len, self.columns)))(encodings)
        return jnp.hstack([jax.nn.log_softmax(logits[:, np.array(own)]) for own in self.columns])


class _Network:
    """Has the sender's pool as its batch, DECOMPOSE's steps and optimiser, and the same jitter."""

    def __init__(self, world: World, settings: Settings, training: np.ndarray) -> None:
        self._world, self._settings, self._training = world, settings, training
        self._heads = _Heads(settings.agents, tuple(tuple(own.concepts) for own in world.attributes))
        self._apply = jax.jit(functools.partial(self._heads.apply, training=False))
        self._burst = jax.jit(self._train)

    def named(self, variables: PyTree, rows: np.ndarray) -> np.ndarray:
        with jax.default_matmul_precision("highest"):
            chances = np.asarray(self._apply(variables, _inputs(self._world, rows)))
        return np.column_stack([own[0] + chances[:, own].argmax(axis=1) for own in self._heads.columns])

    def best(self, seed: int, validation: np.ndarray) -> PyTree:
        """Returns the most accurate of the validated states, and of those the one with the lowest loss."""
        states, labels, inputs = [], self._world.objects[validation], _inputs(self._world, validation)
        for rate in self._settings.decompose.learning_rate * np.array(RATES, "f"):
            variables = self._heads.init(jax.random.key(seed), inputs[:1], False)
            state = variables, self._optimiser(rate).init(variables["params"])
            for key in jax.random.split(jax.random.key(seed), CHECKS):
                state = self._burst(state, key, rate, self._world.stimuli)
                states.append(state[0])

        def merit(variables: PyTree) -> tuple[float, float]:
            right = np.take_along_axis(np.asarray(self._apply(variables, inputs)), labels, axis=1)[labels >= 0]
            return _all_right(self.named(variables, validation), labels), float(right.mean())

        return max(states, key=merit)

    def _optimiser(self, rate: Any) -> optax.GradientTransformation:
        steps, training = self._settings.decompose.steps, self._settings.training
        schedule = optax.warmup_cosine_decay_schedule(0, 1, steps // 20, steps)
        adam = optax.adamw(lambda step: rate * schedule(step), weight_decay=training.weight_decay)
        return optax.chain(optax.clip_by_global_norm(training.clip_norm or np.inf), adam)

    def _train(self, state: PyTree, key: Array, rate: Array, stimuli: Any) -> PyTree:
        def step(state: PyTree, key: Array) -> tuple[PyTree, None]:
            (variables, moments), (row_key, style_key) = state, jax.random.split(key)
            rows = jax.random.choice(row_key, self._training, (self._settings.decompose.sender_pool,))
            inputs = stimuli.observe(
                Observations(rows, jax.random.uniform(style_key, (len(rows), stimuli.style_size)), rows), True
            )
            labels = jnp.asarray(self._world.objects)[rows]

            def loss(params: PyTree) -> tuple[Array, PyTree]:
                chances, stats = self._heads.apply(variables | {"params": params}, inputs, True, mutable=["stats"])
                return -mean_where(jnp.take_along_axis(chances, labels, axis=1).ravel(), labels.ravel() >= 0), stats

            gradients, stats = jax.grad(loss, has_aux=True)(variables["params"])
            updates, moments = self._optimiser(rate).update(gradients, moments, variables["params"])
            return ({**stats, "params": optax.apply_updates(variables["params"], updates)}, moments), None

        return jax.lax.scan(step, state, jax.random.split(key, self._settings.decompose.steps // CHECKS))[0]
