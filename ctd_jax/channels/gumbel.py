"""The Gumbel-softmax channel: relaxed samples in training, and the argmax when scoring (appendix A.2)."""

import jax
from jax import Array

from ctd_jax.channels.recurrent import Recurrent, Token
from ctd_jax.kernels import quick_key
from ctd_jax.settings.reading import reads


@reads(Recurrent, channel="temperature", stage="temperature_factor")
class Gumbel(Recurrent):
    """Sends relaxed samples in training, through which the gradient reaches the speaker."""

    def emit(self, outputs: Array, training: bool) -> Token:
        if not training:
            return self.categorical_token(jax.nn.one_hot(outputs.argmax(axis=-1), self.token_size))
        noise = jax.random.gumbel(quick_key(self.make_rng("channel")), outputs.shape)
        return self.categorical_token(jax.nn.softmax((outputs + noise) / self.settings.temperature))
