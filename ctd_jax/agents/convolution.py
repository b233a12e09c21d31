"""One convolution in two forms with the same parameters.

XLA's CPU convolution is many times slower inside `scan`, so on CPU a convolution is a matrix product over patches.
Accelerators use the native one.
"""

import functools

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def native_convolution(images: Array, kernel: Array, stride: int) -> Array:
    """Convolves `[n, height, width, in]` images with a `[size, size, in, out]` kernel, without padding."""
    return jax.lax.conv_general_dilated(images, kernel, (stride, stride), "VALID", None, None, ("NHWC", "HWIO", "NHWC"))


def patch_convolution(images: Array, kernel: Array, stride: int) -> Array:
    """Returns the same as `native_convolution`."""
    chex.assert_rank([images, kernel], 4)
    size = kernel.shape[0]
    if size == stride == 1:
        patches = images
    elif images.shape[-1] < 8:  # Slices of so few channels are too thin to copy quickly.
        patches = _gather_patches(images, size, stride)
    else:
        patches = _slice_patches(images, images.shape, size, stride)
    products = patches.reshape(-1, patches.shape[-1]) @ kernel.reshape(-1, kernel.shape[-1])
    return products.reshape(*patches.shape[:-1], -1)


def _gather_patches(images: Array, size: int, stride: int) -> Array:
    """Gathers each row of each patch as one contiguous run of the flattened images."""
    count, height, width, channels = images.shape
    pixels = np.arange(height * width, dtype=np.int32).reshape(height, width)
    rows = np.lib.stride_tricks.sliding_window_view(pixels, (size, size))[::stride, ::stride, :, 0]
    starts = (jnp.arange(count)[:, None] * height * width + rows.ravel()) * channels
    runs = jax.lax.gather(
        images.ravel(),
        starts.reshape(-1, 1),
        jax.lax.GatherDimensionNumbers(offset_dims=(1,), collapsed_slice_dims=(), start_index_map=(0,)),
        slice_sizes=(size * channels,),
        mode="promise_in_bounds",
    )
    return runs.reshape(count, *rows.shape[:2], -1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1, 2, 3))
def _slice_patches(images: Array, shape: tuple[int, ...], size: int, stride: int) -> Array:
    """Slices are the quickest way forward, and the gather's transpose, a scatter, is the quickest way back."""
    rows, columns = shape[1] - size + 1, shape[2] - size + 1
    corners = [(top, left) for top in range(size) for left in range(size)]
    return jnp.concatenate([images[:, y : y + rows : stride, x : x + columns : stride] for y, x in corners], axis=-1)


def _scatter_patches(shape: tuple[int, ...], size: int, stride: int, _: None, cotangent: Array) -> tuple[Array]:
    gather = functools.partial(_gather_patches, size=size, stride=stride)
    return jax.linear_transpose(gather, jax.ShapeDtypeStruct(shape, cotangent.dtype))(cotangent)


_slice_patches.defvjp(lambda *arguments: (_slice_patches(*arguments), None), _scatter_patches)


class Convolution(nn.Module):
    """A square convolution without bias or padding. `form` is `patches`, `native` or `auto`."""

    size: int
    stride: int
    channels: int
    form: str

    @nn.compact
    def __call__(self, images: Array) -> Array:
        shape = (self.size, self.size, images.shape[-1], self.channels)
        kernel = self.param("kernel", nn.initializers.lecun_uniform(), shape)
        patches = self.form == "patches" or (self.form == "auto" and jax.default_backend() == "cpu")
        return (patch_convolution if patches else native_convolution)(images, kernel, self.stride)
