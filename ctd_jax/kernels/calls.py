"""The kernels as JAX functions of float32 arrays, each with its gradient."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_derivatives import SymbolicZero

from ctd_jax.kernels.library import library

AS_IT_IS, ACTIVATED, POOLED = range(3)  # `Entry` in convolution.h.


class Activated(NamedTuple):
    """Stands for `relu(maps * gain + shift)`, which a kernel computes as it reads and never stores."""

    maps: Array
    gain: Array
    shift: Array

    def computed(self) -> Array:
        return jax.nn.relu(self.maps * self.gain + self.shift)


class Window(NamedTuple):
    """How a kernel moves over maps. `padding` is before and after, for rows and for columns.

    With `pooled`, activated maps are first reduced to the maxima of their 2×2 cells.
    """

    stride: int = 1
    padding: tuple[tuple[int, ...], ...] = ((0, 0), (0, 0))
    pooled: bool = False


def convolve(inputs: Array | Activated, kernel: Array, window: Window, lanes: int = 0) -> tuple[Array, Array, Array]:
    """Convolves `[n, height, width, in]` with `[size, size, in, out]`. Adds each channel's mean and variance.

    `lanes` asks for narrower vectors than the CPU's widest.
    """
    entry = (POOLED if window.pooled else ACTIVATED) if isinstance(inputs, Activated) else AS_IT_IS
    if not isinstance(inputs, Activated):
        inputs = Activated(inputs, *jnp.zeros((2, inputs.shape[-1]), inputs.dtype))
    sides = [
        (side // (2 if entry == POOLED else 1) + sum(padding) - len(kernel)) // window.stride + 1
        for side, padding in zip(inputs.maps.shape[1:3], window.padding, strict=True)
    ]
    if min(sides) < 1 or kernel.shape[1:3] != (len(kernel), inputs.maps.shape[-1]):
        raise ValueError(f"A kernel of shape {kernel.shape} does not fit maps of shape {inputs.maps.shape}.")
    numbers = (window.stride, window.padding[0][0], window.padding[1][0], entry, lanes or library().lanes)
    attributes = tuple(zip(("stride", "top", "left", "entry", "lanes"), numbers, strict=True))
    maps, sums, squares = _convolve((len(inputs.maps), *sides, kernel.shape[-1]), attributes, *inputs, kernel)
    mean = sums / (count := maps.size // len(sums))
    return maps, mean, jnp.maximum(squares / count - mean * mean, 0)


def summarise(inputs: Activated, lanes: int = 0) -> Array:
    """Returns `[n, 1 + width + height, channels]`: each channel's maximum, its column means and its row means."""
    return _summarise(lanes or library().lanes, *inputs)


def _call(name: str, shapes: list[tuple[int, ...]], *arrays: Array, **attributes: int) -> Any:
    call = jax.ffi.ffi_call(name, [jax.ShapeDtypeStruct(one, np.float32) for one in shapes], vmap_method="sequential")
    return tuple(call(*arrays, **{key: np.int64(value) for key, value in attributes.items()}))


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _convolve(shape: tuple[int, ...], attributes: Any, *arrays: Array) -> tuple[Array, Array, Array]:
    return _call("ctd_convolve", [shape, shape[-1:], shape[-1:]], *arrays, **dict(attributes))


def _convolve_and_save(shape: tuple[int, ...], attributes: Any, *primals: Any) -> Any:
    """Pictures need no gradient, which an empty tuple tells the way back."""
    arrays = [primal.value for primal in primals]
    results = _convolve(shape, attributes, *arrays)
    return results, (arrays, results[0], (None,) if any(primal.perturbed for primal in primals[:3]) else ())


def _convolve_back(shape: tuple[int, ...], attributes: Any, saved: Any, cotangents: Any) -> Any:
    arrays, maps, wanted = saved
    given = [jnp.zeros(one.shape, np.float32) if isinstance(one, SymbolicZero) else one for one in cotangents]
    shapes = [arrays[0].shape if wanted else (0,) * 4, *(array.shape for array in arrays[1:])]
    gradients = _call("ctd_convolve_back", shapes, *arrays, maps, *given, **dict(attributes))
    return gradients if wanted else (None, None, None, gradients[3])


_convolve.defvjp(_convolve_and_save, _convolve_back, symbolic_zeros=True)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _summarise(lanes: int, maps: Array, gain: Array, shift: Array) -> Array:
    count, height, width, channels = maps.shape
    return _call("ctd_summarise", [(count, 1 + width + height, channels)], maps, gain, shift, lanes=lanes)[0]


def _summarise_back(lanes: int, arrays: tuple[Array, ...], cotangent: Array) -> Any:
    return _call("ctd_summarise_back", [array.shape for array in arrays], *arrays, cotangent, lanes=lanes)


_summarise.defvjp(lambda lanes, *arrays: (_summarise(lanes, *arrays), arrays), _summarise_back)
