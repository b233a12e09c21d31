"""What channels and the standard games share: the usual names of the agents, and a way to log a value."""

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import ArrayLike

SENDER, RECEIVER, CHANNEL, CODEBOOK = "sender", "receiver", "channel", "codebook"
LOGS = "logs"  # The Flax collection that holds a step's logged values.


class Part(nn.Module):
    """A Flax module that takes part in a training step."""

    @nn.nowrap
    def log(self, name: str, value: ArrayLike) -> None:
        """Adds the mean of `value` to the curves and TensorBoard, as `train_NAME`. Call it while a round is played."""
        if not self.is_initializing():
            self.sow(LOGS, name, jnp.mean(jnp.asarray(value, jnp.float32)), reduce_fn=lambda _, latest: latest)
