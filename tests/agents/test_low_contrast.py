"""A small variance beside a large mean, as in bright pictures of low contrast."""

import functools

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from ctd_jax import kernels
from ctd_jax.agents import ENCODERS
from ctd_jax.agents.layers import BatchNorm, moments
from ctd_jax.settings import AgentSettings
from marks import KERNELS

pytestmark = pytest.mark.usefixtures("quick_compilation", "full_precision")
RNG = np.random.default_rng(0)
PICTURES, WEIGHTS = (0.95 + 0.01 * RNG.normal(size=(16, 32, 32, 3))).astype("f"), RNG.normal(size=(16, 64))


@functools.cache
def gradient(form, dtype):
    encoder = ENCODERS["strided"](AgentSettings(encoder="strided", positions=True, convolution=form))
    variables = jax.jit(lambda: encoder.init(jax.random.key(0), PICTURES, False))()

    def loss(params):
        return (encoder.apply(variables | {"params": params}, PICTURES, True, mutable="stats")[0] * WEIGHTS).sum()

    with jax.enable_x64(dtype == np.float64):
        params = jax.tree.map(lambda leaf: np.asarray(leaf, dtype), variables["params"])
        return np.asarray(ravel_pytree(jax.jit(jax.grad(loss))(params))[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "form",
    [
        pytest.param("direct", marks=KERNELS),
        pytest.param("patches", marks=pytest.mark.slow),
        pytest.param("native", marks=pytest.mark.slow),
    ],
)
def test_an_encoders_gradient_is_that_of_double_precision(form):
    exact = gradient("native", np.float64)
    assert np.linalg.norm(gradient(form, np.float32) - exact) < 2e-3 * np.linalg.norm(exact)


@KERNELS
@pytest.mark.parametrize("blank", [0, 1, 16])
def test_the_kernel_finds_the_moments_however_many_pictures_are_blank(blank):
    pictures = (PICTURES * 10 + 100) * (np.arange(16) >= blank)[:, None, None, None]
    _, mean, variance = kernels.convolve(pictures, np.eye(3, dtype="f")[None, None], kernels.Window())
    np.testing.assert_allclose(mean, pictures.mean((0, 1, 2), float), rtol=1e-6)
    np.testing.assert_allclose(variance, pictures.var((0, 1, 2), float), rtol=1e-4)


def test_batch_norm_gives_unit_variance_far_from_the_origin():
    inputs = PICTURES * 10 + 100
    np.testing.assert_allclose(moments(inputs)[1], inputs.var((0, 1, 2), float), rtol=1e-4)
    outputs = BatchNorm().init_with_output(jax.random.key(0), inputs, True)[0]
    np.testing.assert_allclose(outputs.std((0, 1, 2)), 1, atol=1e-3)
