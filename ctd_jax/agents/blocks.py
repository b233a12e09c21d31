"""Stacks of convolution, batch norm and ReLU. The direct form hands each norm on to the kernel that reads its maps."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax import kernels
from ctd_jax.agents.conv4 import conv4_block, max_pool
from ctd_jax.agents.convolution import Convolution
from ctd_jax.agents.layers import BatchNorm
from ctd_jax.functional import straight_through
from ctd_jax.settings import AgentSettings

Block = tuple[Convolution, BatchNorm]


def strided_blocks(settings: AgentSettings) -> list[Block]:
    return [(Convolution(k, s, n, settings.convolution), BatchNorm()) for k, s, n in settings.blocks]


def strided_features(images: Array, blocks: Sequence[Block], positions: bool, training: bool) -> Array:
    """Returns each channel's maximum and, with `positions`, its mean over each column and over each row."""
    if blocks[0][0].is_direct(images):
        summary = kernels.summarise(_direct_maps(images, blocks, training))
        return summary.reshape(len(images), -1) if positions else summary[:, 0]
    maps = strided_maps(images, blocks, training)
    means = [maps.mean(axis=axis).reshape(len(maps), -1) for axis in (1, 2) if positions]
    return jnp.concatenate([peaks(maps), *means], axis=-1)


def strided_maps(images: Array, blocks: Sequence[Block], training: bool) -> Array:
    if blocks[0][0].is_direct(images):
        return _direct_maps(images, blocks, training).computed()
    maps = images
    for convolution, norm in blocks:
        maps = jnp.pad(maps, [(0, 0), *_covering(maps.shape[1:3], convolution), (0, 0)])
        maps = jax.nn.relu(norm(convolution(maps), training))
    return maps


def conv4_features(images: Array, blocks: Sequence[Block], training: bool) -> Array:
    maps: Any = images
    if blocks[0][0].is_direct(images):
        for block in blocks:
            maps = _direct_block(maps, *block, kernels.Window(1, ((1, 1), (1, 1)), pooled=True), training)
        return max_pool(maps.computed()).reshape(len(images), -1)
    for block in blocks:
        maps = conv4_block(maps, *block, training)
    return maps.reshape(len(maps), -1)


def _direct_maps(images: Array, blocks: Sequence[Block], training: bool) -> kernels.Activated:
    inputs: Any = images
    for convolution, norm in blocks:
        window = kernels.Window(convolution.stride, _covering(kernels.shape_of(inputs)[1:3], convolution))
        inputs = _direct_block(inputs, convolution, norm, window, training)
    return inputs


def _direct_block(
    inputs: Array | kernels.Activated, convolution: Convolution, norm: BatchNorm, window: kernels.Window, training: bool
) -> kernels.Activated:
    table, mean, variance = kernels.convolve(inputs, convolution.kernel(kernels.shape_of(inputs)[-1]), window)
    return kernels.Activated(table, *norm.affine(convolution.channels, (mean, variance) if training else None))


def peaks(maps: Array) -> Array:
    """Returns each channel's maximum, whose gradient the places within rounding of it share.

    XLA may compute the maps twice and round them apart. JAX's own gradient then finds no place, and divides by zero.
    """
    fixed = jax.lax.stop_gradient(maps)
    highest = fixed.max(axis=(1, 2))
    near = fixed >= highest[:, None, None] * (1 - 8 * jnp.finfo(maps.dtype).eps)
    mean = jnp.where(near, maps, 0).sum(axis=(1, 2)) / jnp.maximum(near.sum(axis=(1, 2)), 1)
    return straight_through(mean, highest)


def _covering(sides: Sequence[int], convolution: Convolution) -> tuple[tuple[int, int], ...]:
    """Returns the least padding with which the strides reach every pixel."""
    gaps = [max(convolution.size - side, (convolution.size - side) % convolution.stride) for side in sides]
    return tuple((gap // 2, gap - gap // 2) for gap in gaps)
