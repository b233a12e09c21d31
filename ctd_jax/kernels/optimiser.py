"""A step of Adam or Muon, and the clipping of gradients, each as one call for all the arrays.

XLA compiles several loops for each array, and those take longer to compile than all the rest of a step.
"""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ctd_jax.kernels.library import call_in_place

Arrays = Sequence[Array]


def optimiser_step(
    state: Sequence[Arrays],
    gradients: Arrays,
    by_muon: Sequence[bool],
    count: ArrayLike,
    rate: ArrayLike,
    decay: ArrayLike,
    lanes: int,
) -> tuple[Arrays, Arrays, Arrays]:
    """Returns the next `state`: the parameters and their two moments. `count` includes this step."""
    size, numbers = len(gradients), (jnp.int32(count), jnp.float32(rate), jnp.float32(decay))
    changed = [array for part in state for array in part]
    after = call_in_place("ctd_optimise", (np.array(by_muon, np.int32), *numbers), changed, gradients, lanes)
    return after[:size], after[size : 2 * size], after[2 * size :]


def clip(gradients: Arrays, limit: ArrayLike, lanes: int) -> Arrays:
    """Scales the arrays so that their joint norm is at most `limit`."""
    return call_in_place("ctd_clip", (jnp.float32(limit),), gradients, (), lanes)
