"""The kernels for feature maps as JAX functions of float32 arrays, each with its gradient."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_derivatives import SymbolicZero

from ctd_jax.kernels.library import LINE, call, floats, library

PICTURES, ACTIVATED, POOLED = range(3)  # `Entry` in convolution.h.


class Table(NamedTuple):
    """Feature maps, in which the pixels that saw only blanks share row 0. Rows that no pixel uses hold anything."""

    rows: Array  # [1 + pixels, channels], with the channels padded to a multiple of `LINE`.
    places: Array  # [n, height, width]: each pixel's row.


class Activated(NamedTuple):
    """Stands for `relu(maps * gain + shift)`, which a kernel computes as it reads and never stores."""

    table: Table
    gain: Array
    shift: Array

    def computed(self) -> Array:
        return jax.nn.relu(self.table.rows[self.table.places, : len(self.gain)] * self.gain + self.shift)


class Window(NamedTuple):
    """How a kernel moves over maps. `padding` is before and after, for rows and for columns.

    With `pooled`, activated maps are first reduced to the maxima of their 2×2 cells.
    """

    stride: int = 1
    padding: tuple[tuple[int, ...], ...] = ((0, 0), (0, 0))
    pooled: bool = False


def shape_of(inputs: Array | Activated) -> tuple[int, ...]:
    """Returns `[n, height, width, channels]`."""
    return (*inputs.table.places.shape, len(inputs.gain)) if isinstance(inputs, Activated) else inputs.shape


def convolve(
    inputs: Array | Activated, kernel: Array, window: Window, share_blanks: bool = True, lanes: int = 0
) -> tuple[Table, Array, Array]:
    """Convolves `[n, height, width, in]` with `[size, size, in, out]`. Adds each channel's mean and variance.

    Without `share_blanks`, pixel `i` has row `1 + i`. `lanes` asks for narrower vectors than the CPU's widest.
    """
    count, *sides, depth = shape = shape_of(inputs)
    if isinstance(inputs, Activated):
        entry, arrays = POOLED if window.pooled else ACTIVATED, _arrays(inputs)
    else:
        nothing = jnp.zeros(0, np.float32)
        entry, arrays = PICTURES, (inputs, jnp.zeros((0, 0, 0), np.int32), nothing, nothing)
    sides = [
        (side // (2 if entry == POOLED else 1) + sum(padding) - len(kernel)) // window.stride + 1
        for side, padding in zip(sides, window.padding, strict=True)
    ]
    if min(sides) < 1 or kernel.shape[1:3] != (len(kernel), depth):
        raise ValueError(f"A kernel of shape {kernel.shape} does not fit maps of shape {shape}.")
    channels = kernel.shape[-1]
    kernel = jnp.pad(kernel, [(0, 0), (0, 0), (0, arrays[0].shape[-1] - depth), (0, -channels % LINE)])
    numbers = (window.stride, window.padding[0][0], window.padding[1][0], entry, lanes or library().lanes)
    attributes = tuple(zip(("stride", "top", "left", "entry", "lanes"), numbers, strict=True))
    share_blanks &= not jax.config.values["jax_debug_nans"]  # It would look into the unused rows.
    rows, places, mean, variance = _convolve((count, *sides), attributes, share_blanks, *arrays, kernel)
    return Table(rows, places), mean[:channels], variance[:channels]


def summarise(inputs: Activated, lanes: int = 0) -> Array:
    """Returns `[n, 1 + width + height, channels]`: each channel's maximum, its column means and its row means."""
    return _summarise(lanes or library().lanes, *_arrays(inputs))[..., : len(inputs.gain)]


def _arrays(inputs: Activated) -> tuple[Array, ...]:
    return *inputs.table, *(jnp.pad(line, (0, -len(line) % LINE)) for line in (inputs.gain, inputs.shift))


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1, 2))
def _convolve(pixels: tuple[int, ...], attributes: Any, share_blanks: bool, *arrays: Array) -> Any:
    channels = arrays[-1].shape[-1]
    rows, line = floats(1 + int(np.prod(pixels)), channels), floats(channels)
    results = [rows, jax.ShapeDtypeStruct(pixels, np.int32), line, line]
    return call("ctd_convolution", results, *arrays, **dict(attributes), share_blanks=share_blanks)


def _convolve_and_save(pixels: tuple[int, ...], attributes: Any, share_blanks: bool, *primals: Any) -> Any:
    """Pictures seldom need a gradient, which an empty tuple tells the way back. If they do, each blank has its own."""
    arrays, pictures = [primal.value for primal in primals], dict(attributes)["entry"] == PICTURES
    wanted = primals[0].perturbed or not pictures
    results = _convolve(pixels, attributes, share_blanks and not (pictures and wanted), *arrays)
    return results, (arrays, results[:3], (None,) if wanted else ())


def _convolve_back(pixels: tuple[int, ...], attributes: Any, share_blanks: bool, saved: Any, cotangents: Any) -> Any:
    arrays, (rows, places, mean), wanted = saved
    by_out, _, by_mean, by_variance = (
        jnp.zeros(one.shape, np.float32) if isinstance(one, SymbolicZero) else one for one in cotangents
    )
    given = by_out, (by_mean - 2 * mean * by_variance) / places.size, by_variance / places.size
    results = [floats(*arrays[0].shape) if wanted else floats(0, 0), *(floats(*one.shape) for one in arrays[2:])]
    by_rows, *others = call("ctd_convolution_back", results, *arrays, rows, places, *given, **dict(attributes))
    return by_rows if wanted else None, None, *others


_convolve.defvjp(_convolve_and_save, _convolve_back, symbolic_zeros=True)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _summarise(lanes: int, rows: Array, places: Array, gain: Array, shift: Array) -> Array:
    count, height, width = places.shape
    summary = floats(count, 1 + width + height, len(gain))
    return call("ctd_summarise", [summary], rows, places, gain, shift, lanes=lanes)[0]


def _summarise_back(lanes: int, arrays: tuple[Array, ...], cotangent: Array) -> Any:
    results = [floats(*one.shape) for one in (arrays[0], *arrays[2:])]
    by_rows, *others = call("ctd_summarise_back", results, *arrays, cotangent, lanes=lanes)
    return by_rows, None, *others


_summarise.defvjp(lambda lanes, *arrays: (_summarise(lanes, *arrays), arrays), _summarise_back)
