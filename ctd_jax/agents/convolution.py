"""One convolution in three forms with the same parameters.

The gradients of XLA's CPU convolution are many times slower inside `scan`. So a CPU runs our direct kernel or, without
that, a matrix product over patches. Accelerators use the native one.
"""

import functools

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax import kernels
from ctd_jax.errors import UserError

UNROLLED_SEEDS = 10  # More seeds go through a loop, which is quicker to compile.


def native_convolution(images: Array, kernel: Array, stride: int) -> Array:
    """Convolves `[n, height, width, in]` images with a `[size, size, in, out]` kernel, without padding."""
    images = images.astype(kernel.dtype)
    return jax.lax.conv_general_dilated(images, kernel, (stride, stride), "VALID", None, None, ("NHWC", "HWIO", "NHWC"))


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def cudnn_convolution(images: Array, kernel: Array, stride: int) -> Array:
    """Is `native_convolution`, but under `vmap` it takes the gradients of one seed at a time.

    Those of all seeds would be grouped convolutions, for which XLA finds neither of cuDNN's backward kernels.
    """
    return native_convolution(images, kernel, stride)


def _native_gradients(stride: int, saved: tuple[Array, Array], cotangent: Array) -> tuple[Array, ...]:
    def plain(images: Array, kernel: Array, cotangent: Array) -> tuple[Array, ...]:
        return jax.vjp(functools.partial(native_convolution, stride=stride), images, kernel)[1](cotangent)

    in_turn = jax.custom_batching.custom_vmap(plain)

    @in_turn.def_vmap
    def over_seeds(seeds: int, batched: list[bool], *arrays: Array) -> tuple[tuple[Array, ...], tuple[bool, ...]]:
        rows = [
            x if has_seeds else jnp.broadcast_to(x, (seeds, *x.shape))
            for x, has_seeds in zip(arrays, batched, strict=True)
        ]
        return jax.lax.scan(lambda _, row: (None, plain(*row)), None, rows, unroll=UNROLLED_SEEDS)[1], (True, True)

    differentiable = jax.custom_jvp(lambda *arrays: in_turn(*arrays))
    differentiable.defjvp(lambda arrays, tangents: jax.jvp(plain, arrays, tangents))
    return differentiable(*saved, cotangent)


cudnn_convolution.defvjp(lambda *given: (native_convolution(*given), given[:2]), _native_gradients)


def patch_convolution(images: Array, kernel: Array, stride: int) -> Array:
    """Returns the same as `native_convolution`."""
    chex.assert_rank([images, kernel], 4)
    size = kernel.shape[0]
    patches = images if size == stride == 1 else _patches(images, images.shape, size, stride)
    products = patches.reshape(-1, patches.shape[-1]) @ kernel.reshape(-1, kernel.shape[-1])
    return products.reshape(*patches.shape[:-1], -1)


def gather_patches(images: Array, size: int, stride: int) -> Array:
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
def _patches(images: Array, shape: tuple[int, ...], size: int, stride: int) -> Array:
    """Gathers inside a conditional, the one boundary that XLA will not fuse across on CPU.

    Fused, whatever made the images is computed again for every patch, a pixel at a time, at several times the cost.
    """
    gather = functools.partial(gather_patches, size=size, stride=stride)
    poisoned = jax.eval_shape(gather, images)
    return jax.lax.cond(jnp.isnan(images[0, 0, 0, 0]), lambda _: jnp.full_like(poisoned, jnp.nan), gather, images)


def _scatter_patches(shape: tuple[int, ...], size: int, stride: int, _: None, cotangent: Array) -> tuple[Array]:
    gather = functools.partial(gather_patches, size=size, stride=stride)
    return jax.linear_transpose(gather, jax.ShapeDtypeStruct(shape, cotangent.dtype))(cotangent)


_patches.defvjp(lambda *arguments: (_patches(*arguments), None), _scatter_patches)


def chosen_form(form: str) -> tuple[str, str]:
    """Returns the form that `agents.convolution` comes to on this machine, and a note on it."""
    on_cpu = jax.default_backend() == "cpu"
    if form in ("patches", "native") or (form == "auto" and not on_cpu):
        return "patches" if form == "patches" else "native", ""
    lanes, note = kernels.library() if on_cpu else (0, "it runs only on a CPU")
    if form == "direct" and not lanes:
        raise UserError(f"agents.convolution is direct, but {note}. Choose auto to run without it.")
    return "direct" if lanes else "patches", note


class Convolution(nn.Module):
    """A square convolution without bias or padding. `form` is `direct`, `patches`, `native` or `auto`."""

    size: int
    stride: int
    channels: int
    form: str

    @property
    def by_patches(self) -> bool:
        """Whether it takes patches where the direct kernel does not apply."""
        return chosen_form(self.form)[0] != "native"

    @nn.nowrap
    def is_direct(self, images: Array) -> bool:
        """The direct kernel knows only single precision."""
        single = images.dtype == jnp.float32 and not jax.config.values["jax_enable_x64"]
        return single and images.size > 0 and chosen_form(self.form)[0] == "direct"

    @nn.compact
    def kernel(self, inputs: int) -> Array:
        return self.param("kernel", nn.initializers.lecun_uniform(), (self.size, self.size, inputs, self.channels))

    def __call__(self, images: Array) -> Array:
        kernel = self.kernel(images.shape[-1])
        if self.is_direct(images):
            rows, places = kernels.convolve(images, kernel, kernels.Window(self.stride), share_blanks=False)[0]
            return rows[1:, : self.channels].reshape(*places.shape, -1)
        native = native_convolution if jax.default_backend() != "gpu" else cudnn_convolution
        return (patch_convolution if self.by_patches else native)(images, kernel, self.stride)
