"""The product of two small matrices. XLA's takes two to four times as long on a CPU, most of all in a gradient.

It is a primitive of JAX, so that it has derivatives of every order, forward and backward.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ctd_jax.kernels.library import call, floats, lanes_for

MAX_FACTOR = 2**17  # A kernel has one thread. XLA's products gain from more on larger matrices.

Flipped = tuple[bool, bool]  # Whether each factor is stored transposed.


def matmul(left: Array, right: Array, flipped: bool = False, lanes: int | None = None) -> Array:
    """Returns `left @ right` or, if `flipped`, `left @ right.T`. `left` may have any number of leading axes."""
    left, right = jnp.asarray(left), jnp.asarray(right)
    fits = left.ndim > 0 and right.ndim == 2 and left.shape[-1] == right.shape[flipped]
    if lanes is None:
        lanes = lanes_for(left, right) * (right.size <= MAX_FACTOR)
    if not (lanes and fits):
        return left @ (right.T if flipped else right)
    product = _matmul.bind(left.reshape(-1, left.shape[-1]), right, flipped=(False, flipped), lanes=lanes)
    return product.reshape(*left.shape[:-1], -1)


def _kernel(left: Array, right: Array, *, flipped: Flipped, lanes: int) -> Array:
    result = floats(left.shape[flipped[0]], right.shape[not flipped[1]])
    return call("ctd_matmul", [result], left, right, left_flipped=flipped[0], right_flipped=flipped[1], lanes=lanes)[0]


def _plain(left: Array, right: Array, *, flipped: Flipped, lanes: int) -> Array:
    return (left.T if flipped[0] else left) @ (right.T if flipped[1] else right)


def _shape(left: Array, right: Array, *, flipped: Flipped, lanes: int) -> jax.core.ShapedArray:
    return left.update(shape=(left.shape[flipped[0]], right.shape[not flipped[1]]), weak_type=False)  # type: ignore[attr-defined]


def _transposed(given: Array, left: Array, right: Array, *, flipped: Flipped, lanes: int) -> tuple[Array | None, ...]:
    """Returns the gradient of the factor that varies, in the order in which that factor is stored."""

    def product(*factors: Array, flips: Flipped, is_stored_flipped: bool) -> Array:
        if is_stored_flipped:
            factors, flips = factors[::-1], (not flips[1], not flips[0])
        return _matmul.bind(*factors, flipped=flips, lanes=lanes)

    given = ad.instantiate_zeros(given)
    if ad.is_undefined_primal(left):
        return product(given, right, flips=(False, not flipped[1]), is_stored_flipped=flipped[0]), None
    return None, product(left, given, flips=(not flipped[0], False), is_stored_flipped=flipped[1])


def _batched(factors: tuple[Array, ...], axes: tuple, *, flipped: Flipped, lanes: int) -> tuple[Array, int]:
    return jax.vmap(lambda *both: _plain(*both, flipped=flipped, lanes=lanes), tuple(axes))(*factors), 0


_matmul = Primitive("ctd_matmul")
_matmul.def_impl(jax.jit(_kernel, static_argnames=("flipped", "lanes")))
_matmul.def_abstract_eval(_shape)
ad.defjvp(
    _matmul,
    lambda by, _, right, **options: _matmul.bind(by, right, **options),
    lambda by, left, _, **options: _matmul.bind(left, by, **options),
)
ad.primitive_transposes[_matmul] = _transposed
batching.primitive_batchers[_matmul] = _batched
mlir.register_lowering(_matmul, mlir.lower_fun(_plain, multiple_results=False))
mlir.register_lowering(_matmul, mlir.lower_fun(_kernel, multiple_results=False), platform="cpu")
