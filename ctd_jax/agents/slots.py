"""An encoder that divides a picture among roles. This is ours, not the paper's.

The agent learns where things are, a direction, and how sharply to cut. The roles then stand evenly spaced along that
direction, about the middle of what it sees. No weight belongs to one role, so their number can change after training.
"""

from typing import ClassVar

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.agents.blocks import peaks, strided_blocks, strided_maps
from ctd_jax.agents.layers import Centre, Dense
from ctd_jax.functional import unit
from ctd_jax.settings import AgentSettings
from ctd_jax.settings.reading import reads

SHARPENING = 20.0  # Adam moves a weight by about its rate a step, and a clean cut needs a direction of length 3 or so.


def role_shares(salience: Array, direction: Array, roles: int) -> Array:
    """Returns `[roles, height, width]`: how each place of a map is shared out, given `[height, width]` log-weights.

    A short `direction`, as (down, right), shares all places evenly, which leaves a bag.

    >>> role_shares(jnp.zeros((1, 4)), jnp.array([0.0, -50.0]), 2).round().tolist()
    [[[0.0, 0.0, 1.0, 1.0]], [[1.0, 1.0, 0.0, 0.0]]]
    """
    chex.assert_rank([salience, direction], [2, 1])
    weights = jax.nn.softmax(salience, axis=None)
    along = jnp.tensordot(unit(direction), np.indices(salience.shape).astype(salience.dtype), 1)
    along -= jnp.sum(weights * along)
    along *= jax.lax.rsqrt(jnp.sum(weights * along**2) + 1e-2)
    stations = (np.arange(roles) - (roles - 1) / 2) / np.arange(roles).std()
    sharpness = jnp.sqrt(jnp.sum(direction**2) + 1e-12)
    return jax.nn.softmax(-sharpness * (along - stations[:, None, None]) ** 2, axis=0)


@reads(agents="encoder layers convolution hidden latent centre")
class Slots(nn.Module):
    """Gives `[n, (1 + roles) * latent]`: a unit vector for the whole picture, and then one for each role."""

    settings: AgentSettings
    roles: int

    convolves: ClassVar[bool] = True

    @nn.compact
    def __call__(self, inputs: Array, training: bool) -> Array:
        settings = self.settings
        maps = strided_maps(inputs, strided_blocks(settings), training)
        salience = Dense(1, use_bias=False, name="salience")(jax.lax.stop_gradient(maps))[..., 0]
        direction = SHARPENING * self.param("direction", nn.initializers.normal(1e-3), (2,))
        shares = jax.vmap(role_shares, (0, None, None))(salience, direction, self.roles)
        views = [maps, *(maps * shares[:, role, ..., None] for role in range(self.roles))]
        features = jnp.concatenate(list(map(peaks, views)))
        if settings.hidden:
            features = Dense(settings.hidden, rectified=True, name="hidden")(features)
        whole, parts = jnp.split(Dense(settings.latent, name="latent")(features), [len(maps)])
        if settings.centre:
            whole, parts = Centre(name="centre")(whole, training), Centre(name="centre_of_roles")(parts, training)
        return jnp.hstack(jnp.split(unit(jnp.concatenate([whole, parts])), len(views)))
