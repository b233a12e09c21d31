import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.signal import correlate

from ctd_jax.agents import ENCODERS, Receiver, Sender
from ctd_jax.agents.conv4 import conv4_block, max_pool
from ctd_jax.agents.convolution import Convolution, cudnn_convolution, native_convolution, patch_convolution
from ctd_jax.agents.encoders import Mlp, ends_per_round
from ctd_jax.agents.layers import BatchNorm
from ctd_jax.functional import masked_mean
from ctd_jax.settings import AgentSettings

pytestmark = pytest.mark.usefixtures("quick_compilation", "full_precision")


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f")


@pytest.mark.parametrize(("size", "stride", "channels"), [(3, 1, 1), (4, 2, 3), (3, 2, 16), (4, 4, 2), (1, 1, 5)])
def test_both_convolution_forms_agree_with_scipy_and_in_their_gradients(size, stride, channels):
    images, kernel = normal(2, 9, 12, channels), normal(size, size, channels, 4)
    expected = correlate(images[1], kernel[..., 2], mode="valid")[::stride, ::stride, 0]

    @functools.partial(jax.jit, static_argnums=0)
    def outcome(form, images, kernel):
        output, pullback = jax.vjp(lambda x, w: form(x, w, stride), images, kernel)
        return output, pullback(normal(*output.shape))

    outputs, gradients = zip(
        *(outcome(form, images, kernel) for form in (native_convolution, patch_convolution)), strict=True
    )
    for output in map(np.asarray, outputs):
        np.testing.assert_allclose(output[1, ..., 2], expected, atol=1e-4)
    for native, patches in zip(*gradients, strict=True):
        np.testing.assert_allclose(patches, native, atol=1e-4)


@pytest.mark.parametrize("name", ["strided", pytest.param("conv4", marks=pytest.mark.slow)])
def test_an_encoders_parameters_serve_both_forms_under_vmap(name):
    patches, native = (
        ENCODERS[name](AgentSettings(encoder=name, positions=True, convolution=c)) for c in ("patches", "native")
    )
    images = normal(2, 3, 28, 56, 1)
    variables = jax.jit(lambda: patches.init(jax.random.key(0), images[0], False))()
    outputs = [
        jax.jit(jax.vmap(lambda x, e=encoder: e.apply(variables, x, False)))(images) for encoder in (patches, native)
    ]
    np.testing.assert_allclose(*outputs, atol=1e-4)


@pytest.mark.parametrize("channels", [3, 5])
def test_both_arrangements_of_a_conv4_block_train_alike(channels):
    class Block(nn.Module):
        form: str

        @nn.compact
        def __call__(self, images):
            return conv4_block(images, Convolution(3, 1, 4, self.form), BatchNorm(), True)

    images = 0.5 + normal(6, 7, 10, channels)
    variables = jax.jit(Block("native").init)(jax.random.key(0), images)
    variables["params"]["BatchNorm_0"] = {"scale": np.array([1.5, -0.7, 0.2, -2], "f"), "bias": normal(4)}

    def outcome(form):
        apply = functools.partial(Block(form).apply, mutable="stats")
        output, pullback, stats = jax.vjp(apply, variables, images, has_aux=True)
        return output, stats, pullback(normal(*output.shape))

    for ours, plain in zip(
        *(jax.tree.leaves(jax.jit(outcome, static_argnums=0)(f)) for f in ("patches", "native")), strict=True
    ):
        np.testing.assert_allclose(ours, plain, atol=1e-4)


def test_batch_norm_matches_flax_in_training_and_scoring():
    inputs = 3 + 2 * normal(5, 4, 3)
    ours, theirs = BatchNorm(), nn.BatchNorm(momentum=0.9)
    our_start, their_start = ours.init(jax.random.key(0), inputs, False), theirs.init(jax.random.key(0), inputs, True)
    output, our_stats = ours.apply(our_start, inputs, True, mutable="stats")
    expected, their_stats = theirs.apply(their_start, inputs, False, mutable="batch_stats")
    np.testing.assert_allclose(output, expected, atol=1e-5)
    np.testing.assert_allclose(
        ours.apply(our_start | our_stats, inputs, False),
        theirs.apply(their_start | their_stats, inputs, True),
        atol=1e-5,
    )


def test_max_pool_matches_flax_on_odd_sizes():
    maps = normal(2, 7, 5, 3)
    np.testing.assert_array_equal(max_pool(maps), nn.max_pool(maps, (2, 2), (2, 2)))


def test_masked_mean():
    mask = jnp.array([[True, False, True], [False, False, False]])
    assert masked_mean(mask, jnp.array([[1.0], [50.0], [3.0]])).tolist() == [[2], [0]]


class Subclass(Mlp):
    pass


class Squashed(Mlp):
    def __call__(self, inputs, training):
        return jnp.tanh(super().__call__(inputs, training))


INPUTS, TARGETS = normal(24, 5), np.arange(24) % 3 == np.array([[0], [1], [9]])
UNCENTRED = AgentSettings(centre=False, latent=8, hidden=16)


@pytest.mark.parametrize(
    ("agent", "arguments"),
    [
        (Sender, (INPUTS, TARGETS, None)),
        (Sender, (INPUTS, TARGETS, ~TARGETS)),
        (functools.partial(Receiver, similarity="dot"), (normal(1, 3, 8), INPUTS)),
    ],
    ids=["sender", "sender with distractors", "receiver"],
)
def test_a_last_layer_for_each_round_gives_the_values_and_gradients_of_one_for_each_input(agent, arguments):
    fast, plain = Mlp(UNCENTRED), Subclass(UNCENTRED)
    assert ends_per_round(fast, 6, 24, training=True) and not ends_per_round(plain, 3, 24, training=True)
    shapes = jax.eval_shape(lambda: agent(plain).init(jax.random.key(0), *arguments, False))
    variables = jax.tree.map(lambda leaf: normal(*leaf.shape) / 3, shapes)

    def outcome(encoder, variables):
        output, pullback = jax.vjp(lambda variables: agent(encoder).apply(variables, *arguments, True), variables)
        return jax.tree.leaves((output, pullback(normal(*output.shape))))

    for ours, theirs in zip(*jax.jit(lambda x: (outcome(fast, x), outcome(plain, x)))(variables), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * (1 + np.abs(theirs).max()))


@pytest.mark.parametrize("encoder", [Squashed(UNCENTRED), Mlp(AgentSettings(centre=True))], ids=["subclass", "centred"])
def test_what_follows_an_encoders_last_layer_is_not_skipped(encoder):
    @jax.jit
    def both():
        latents, variables = Sender(encoder).init_with_output(jax.random.key(0), INPUTS, TARGETS, None, True)
        of_encoder = {collection: tree["encoder"] for collection, tree in variables.items()}
        return latents, masked_mean(TARGETS, encoder.apply(of_encoder, INPUTS, True, mutable="stats")[0])

    np.testing.assert_allclose(*both(), atol=1e-5)


@pytest.mark.usefixtures("quick_compilation", "full_precision")
def test_the_gpus_convolution_has_the_native_ones_first_two_derivatives_under_vmap():
    rng = np.random.default_rng(0)
    images, kernels = rng.normal(size=(2, 6, 7, 2)).astype("f"), rng.normal(size=(3, 3, 3, 2, 4)).astype("f") / 4

    def derivatives(convolve):
        first = jax.grad(lambda *both: jnp.sin(convolve(*both, 2)).sum(), (0, 1))
        second = jax.grad(lambda images, kernel: (first(images, kernel)[0] ** 2).sum(), 1)
        return jax.jit(jax.vmap(lambda kernel: (*first(images, kernel), second(images, kernel))))(kernels)

    for ours, plain in zip(derivatives(cudnn_convolution), derivatives(native_convolution), strict=True):
        np.testing.assert_allclose(ours, plain, atol=1e-4)
