import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ctd_jax import UserError, kernels
from ctd_jax.agents import ENCODERS
from ctd_jax.agents.convolution import Convolution, chosen_form
from ctd_jax.kernels import Activated, Library, Window, calls
from ctd_jax.kernels.library import load
from ctd_jax.settings import AgentSettings
from marks import KERNELS

pytestmark = [KERNELS, pytest.mark.usefixtures("quick_compilation")]
LANES = [lanes for lanes in (4, 8, 16) if lanes <= kernels.library().lanes]


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f")


def with_gradients(function, *arguments):
    def run(*arguments):
        outputs, pullback = jax.vjp(function, *arguments)
        return outputs, pullback(jax.tree.map(lambda output: normal(*output.shape), outputs))

    return jax.tree.leaves(jax.jit(run)(*arguments))


def assert_alike(ours, plain, tolerance=2e-5):
    for one, other in zip(ours, plain, strict=True):
        np.testing.assert_allclose(one, other, atol=tolerance * (1 + np.abs(other).max()))


def plain_convolve(inputs, kernel, window):
    maps = inputs.computed() if isinstance(inputs, Activated) else inputs
    if window.pooled:
        maps = jax.lax.reduce_window(maps, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    layout = "NHWC", "HWIO", "NHWC"
    maps = jax.lax.conv_general_dilated(maps, kernel, (window.stride,) * 2, window.padding, dimension_numbers=layout)
    return maps, maps.mean((0, 1, 2)), maps.var((0, 1, 2))


@pytest.mark.parametrize(
    ("shape", "size", "channels", "window", "activated"),
    [
        ((3, 9, 12, 1), 4, 16, Window(2, ((0, 1), (0, 0))), False),
        ((2, 10, 7, 3), 3, 5, Window(3), False),
        ((11, 5, 6, 17), 3, 48, Window(2, ((0, 0), (1, 2))), True),
        ((5, 7, 9, 64), 3, 64, Window(1, ((1, 1), (1, 1)), pooled=True), True),
        ((7, 2, 3, 130), 1, 33, Window(), True),
        ((1, 1, 1, 1), 3, 1, Window(1, ((1, 1), (1, 1))), True),
        ((2, 8, 8, 2), 2, 32, Window(4), True),
    ],
)
def test_each_vector_width_agrees_with_lax_in_values_moments_and_gradients(shape, size, channels, window, activated):
    inputs, kernel = normal(*shape), normal(size, size, shape[-1], channels) / size / shape[-1] ** 0.5
    inputs = Activated(inputs, *normal(2, shape[-1])) if activated else inputs
    plain = with_gradients(lambda *both: plain_convolve(*both, window), inputs, kernel)
    for lanes in LANES:
        assert_alike(with_gradients(lambda *both, n=lanes: kernels.convolve(*both, window, n), inputs, kernel), plain)


@pytest.mark.parametrize("shape", [(3, 4, 5, 19), (2, 1, 1, 1)])
def test_the_summary_agrees_with_numpys_and_ties_share_the_gradient(shape):
    inputs = Activated(normal(*shape).round(), *(8 * normal(2, shape[-1])).round() / 8)  # No product is rounded.

    def plain(inputs):
        maps = inputs.computed()
        return jnp.concatenate([maps.max((1, 2))[:, None], maps.mean(1), maps.mean(2)], axis=1)

    for lanes in LANES:
        ours = with_gradients(lambda inputs, n=lanes: kernels.summarise(inputs, n), inputs)
        assert_alike(ours, with_gradients(plain, inputs))


@pytest.mark.parametrize("name", ["strided", "conv4"])
def test_an_encoder_trains_alike_with_and_without_the_kernels(name):
    direct, native = (ENCODERS[name](AgentSettings(name, positions=True, convolution=c)) for c in ("direct", "native"))
    images = normal(4, 19, 22, 3)
    variables = jax.jit(lambda: native.init(jax.random.key(0), images, False))()

    def trained(encoder):
        return with_gradients(
            lambda params: encoder.apply(variables | {"params": params}, images, True, mutable="stats"),
            variables["params"],
        )

    assert_alike(trained(direct), trained(native), 1e-4)


def test_a_users_own_convolution_runs_the_kernel_under_vmap_and_passes_nan_on():
    images = normal(2, 3, 6, 7, 2)
    images[1, 2, 5, 6] = np.nan
    direct, native = Convolution(3, 1, 5, "auto"), Convolution(3, 1, 5, "native")
    variables = native.init(jax.random.key(0), images[0])
    assert "ctd_convolve" in str(jax.make_jaxpr(direct.apply)(variables, images[0]))
    ours, plain = (jax.vmap(form.apply, (None, 0))(variables, images) for form in (direct, native))
    np.testing.assert_allclose(ours, plain, atol=1e-5)
    assert np.isnan(kernels.summarise(Activated(ours[1], np.ones(5, "f"), np.ones(5, "f")))[2, 0]).all()


def test_shapes_that_do_not_fit_are_refused_on_both_sides():
    images, line = normal(2, 4, 4, 3), normal(3)
    for kernel in (normal(3, 3, 2, 4), normal(5, 5, 3, 4), normal(3, 2, 3, 4)):
        with pytest.raises(ValueError, match="does not fit"):
            kernels.convolve(images, kernel, Window())
    with pytest.raises(Exception, match="do not fit one another"):
        calls._call("ctd_summarise", [(2, 8, 3)], images, line, line, lanes=4)[0].block_until_ready()
    with pytest.raises(Exception, match="do not fit one another"):
        kernels.convolve(Activated(images, line[:2], line), normal(3, 3, 3, 4), Window())[0].block_until_ready()


def test_without_the_kernels_patches_run_and_say_why(monkeypatch, tmp_path):
    (broken := tmp_path / "calls.so").write_text("no library")
    refused = load(str(broken))
    assert refused.lanes == 0 and "do not load" in refused.note
    monkeypatch.setattr(kernels, "library", lambda: Library(0, "there was no compiler"))
    assert chosen_form("auto") == ("patches", "there was no compiler")
    with pytest.raises(UserError, match="direct, but there was no compiler"):
        chosen_form("direct")
