"""The codebook inside your own Flax model and optax loop: five seeds learn a word for each of eight points."""

import flax.linen as nn
import jax
import optax

from ctd_jax.functional import average_usage, count_words, init_words, quantise, restart_dead_word

POINTS = jax.random.normal(jax.random.key(0), (8, 16))


class Autoencoder(nn.Module):
    @nn.compact
    def __call__(self, points: jax.Array) -> tuple[jax.Array, tuple]:
        latents = nn.Dense(12)(points)
        said = quantise(latents, self.param("words", init_words, 8, 12))
        error = optax.squared_error(nn.Dense(16)(said.vectors[:, 0]), points).mean()
        return error + said.loss.mean(), (error, latents, said.ids)


def train(key: jax.Array) -> jax.Array:
    model, optimiser = Autoencoder(), optax.adam(1e-2)

    def step(state: tuple, _: None) -> tuple[tuple, jax.Array]:
        params, moments, usage = state
        gradients, (error, latents, ids) = jax.grad(lambda p: model.apply({"params": p}, POINTS), has_aux=True)(params)
        updates, moments = optimiser.update(gradients, moments)
        params, usage = optax.apply_updates(params, updates), average_usage(usage, count_words(ids, 8).mean(0), 0.9)
        params["words"], usage = restart_dead_word(params["words"], usage, latents, threshold=0.3)
        return (params, moments, usage), error

    params = model.init(key, POINTS)["params"]
    return jax.lax.scan(step, (params, optimiser.init(params), jax.numpy.zeros(8)), length=1000)[1]


errors = jax.jit(jax.vmap(train))(jax.random.split(jax.random.key(1), 5))
print("Each seed's error at first:", errors[:, 0], "and at last:", errors[:, -1])
