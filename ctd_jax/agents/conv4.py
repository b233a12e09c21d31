"""One block of Conv4: 3×3 convolution, batch norm, ReLU and 2×2 max-pooling.

Accelerators take it as written. On CPU the same function is arranged to touch less memory, which is what limits it.
"""

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.agents.convolution import Convolution, gather_patches
from ctd_jax.agents.layers import BatchNorm, moments

CACHED_VALUES = 250_000  # Images go in groups whose largest array is about this big, to stay in a core's cache.
FEW_CHANNELS = 3


def conv4_block(images: Array, convolution: Convolution, norm: BatchNorm, training: bool) -> Array:
    """An odd last row or column counts in the statistics, and is dropped by the pooling."""
    if not convolution.by_patches:
        return max_pool(jax.nn.relu(norm(convolution(_padded(images)), training)))
    kernel = convolution.kernel(images.shape[-1])
    if images.shape[-1] <= FEW_CHANNELS:
        return _first_block(images, kernel, norm, training)
    maps = same_convolution(images, kernel)
    gain, shift = norm.affine(maps.shape[-1], moments(maps) if training else None)
    sign = jnp.where(gain < 0, -1.0, 1.0)  # Pooling first leaves a quarter of the values to normalise.
    return jax.nn.relu(max_pool(maps * sign) * (gain * sign) + shift)


def max_pool(maps: Array) -> Array:
    count, rows, columns = len(maps), maps.shape[1] // 2, maps.shape[2] // 2
    cells = maps[:, : 2 * rows, : 2 * columns].reshape(count, rows, 2, columns, 2, -1)
    return _larger(*jnp.unstack(_larger(*jnp.unstack(cells, axis=2)), axis=3))


@jax.custom_vjp
def same_convolution(images: Array, kernel: Array) -> Array:
    """A 3×3 convolution that keeps the size. XLA's own gradients for it are many times slower inside `scan`."""
    return jax.lax.conv_general_dilated(images, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))


def _same_gradients(saved: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    """The kernel's is one product, of the images at three shifts across with the cotangent at three shifts down."""
    images, kernel = saved
    height, width = images.shape[1:3]

    def add_product(total: Array, group: tuple[Array, ...]) -> tuple[Array, None]:
        wide = jnp.pad(group[0], [(0, 0), (0, 0), (1, 1), (0, 0)])
        tall = jnp.pad(group[1], [(0, 0), (1, 1), (0, 0), (0, 0)])
        across = jnp.concatenate([wide[:, :, n : n + width] for n in range(3)], axis=-1)
        down = jnp.concatenate([tall[:, n : n + height] for n in (2, 1, 0)], axis=-1)
        return total + across.reshape(-1, len(total)).T @ down.reshape(-1, down.shape[-1]), None

    groups = tuple(_groups(maps, 3 * images[0].size) for maps in (images, cotangent))
    products = jax.lax.scan(add_product, jnp.zeros((3 * kernel.shape[2], 3 * kernel.shape[3])), groups)[0]
    by_kernel = products.reshape(3, kernel.shape[2], 3, -1).transpose(2, 0, 1, 3)
    return same_convolution(cotangent, kernel[::-1, ::-1].swapaxes(2, 3)), by_kernel


same_convolution.defvjp(lambda *arguments: (same_convolution(*arguments), arguments), _same_gradients)


def _first_block(images: Array, kernel: Array, norm: BatchNorm, training: bool) -> Array:
    """The maps before pooling are the encoder's largest array, and are never stored.

    Their moments follow from those of the patches, so the norm can go into the kernel beforehand.
    """
    count, height, width, _ = images.shape
    images, channels, statistics = _padded(images), kernel.shape[-1], None
    if training:
        brightness = jax.lax.stop_gradient(images.mean())  # Left in, it would round a small variance away.
        patches = gather_patches(images - brightness, 3, 1).reshape(count * height * width, -1)
        weights, mean = kernel.reshape(-1, channels), patches.mean(axis=0)
        covariance = patches.T @ patches / len(patches) - jnp.outer(mean, mean)
        statistics = (brightness + mean) @ weights, jnp.maximum(jnp.sum(weights * (covariance @ weights), axis=0), 0)
    gain, shift = norm.affine(channels, statistics)
    # A pooled cell sees a 4×4 patch, in which the kernel sits at each of the four corners.
    corners = [jnp.pad(kernel * gain, [(y, 1 - y), (x, 1 - x), (0, 0), (0, 0)]) for y in (0, 1) for x in (0, 1)]
    matrices, cells = jnp.stack(corners).reshape(4, -1, channels), gather_patches(images, 4, 2)

    @jax.checkpoint
    def pooled(group: Array) -> Array:
        a, b, c, d = (group.reshape(-1, cells.shape[-1]) @ matrix for matrix in matrices)
        return jax.nn.relu(_larger(_larger(a, b), _larger(c, d)) + shift)

    return jax.lax.map(pooled, _groups(cells, height * width * channels)).reshape(*cells.shape[:3], channels)


def _larger(first: Array, second: Array) -> Array:
    """Unlike a maximum, gives the gradient to one side without comparing values that XLA may compute twice."""
    return jnp.where(first >= second, first, second)


def _groups(array: Array, values_each: int) -> Array:
    size = max(n for n in range(1, max(1, CACHED_VALUES // values_each) + 1) if len(array) % n == 0)
    return array.reshape(-1, size, *array.shape[1:])


def _padded(images: Array) -> Array:
    return jnp.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)])
