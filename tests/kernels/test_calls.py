import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ctd_jax import UserError, kernels
from ctd_jax.agents import ENCODERS
from ctd_jax.agents.convolution import Convolution, chosen_form
from ctd_jax.agents.gru import Reader
from ctd_jax.kernels import Activated, Library, Table, Window
from ctd_jax.kernels.library import call, floats, load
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


def table_of(shape, blank_share):
    """Gives a table whose blank pixels lie in runs, and in which the rows that are not in use are NaN."""
    own = np.random.default_rng(shape).random((*shape[:2], 1)) + np.linspace(0, 0.3, shape[2]) >= 1.3 * blank_share
    places = (own.cumsum().reshape(own.shape) * own).astype(np.int32)
    rows = normal(1 + own.size, shape[-1] + -shape[-1] % 16)
    rows[places.max() + 1 :] = np.nan
    return rows, places


def activated(places):
    """The kernels leave the gradient of a row that is not in use unset, so only the others are varied."""

    def make(rows, gain, shift):
        unused = places.size - places.max()
        return Activated(Table(jnp.pad(rows, [(0, unused), (0, 0)], constant_values=np.nan), places), gain, shift)

    return make


def plain_convolve(inputs, kernel, window):
    maps = inputs.computed() if isinstance(inputs, Activated) else inputs
    if window.pooled:
        maps = jax.lax.reduce_window(maps, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    layout = "NHWC", "HWIO", "NHWC"
    maps = jax.lax.conv_general_dilated(maps, kernel, (window.stride,) * 2, window.padding, dimension_numbers=layout)
    return maps, maps.mean((0, 1, 2)), maps.var((0, 1, 2))


def convolve(inputs, kernel, window, lanes):
    (rows, places), *moments = kernels.convolve(inputs, kernel, window, lanes=lanes)
    return rows[places, : kernel.shape[-1]], *moments


@pytest.mark.parametrize(
    ("shape", "size", "channels", "window", "blank_share"),
    [
        ((11, 5, 6, 17), 3, 48, Window(2, ((0, 0), (1, 2))), 0.7),
        ((5, 7, 9, 64), 3, 64, Window(1, ((1, 1), (1, 1)), pooled=True), 0),
        ((9, 15, 17, 16), 3, 80, Window(1, ((1, 1), (1, 1)), pooled=True), 0.9),
        ((9, 21, 18, 70), 3, 80, Window(1, ((1, 1), (1, 1)), pooled=True), 0.9),  # These two take Winograd's form,
        ((3, 30, 9, 64), 3, 64, Window(1, ((0, 0), (2, 0))), 0.5),  # as does the second.
        ((70, 2, 3, 130), 1, 33, Window(), 0.5),
        ((1, 1, 1, 1), 3, 1, Window(1, ((1, 1), (1, 1))), 0),
        ((2, 8, 8, 2), 2, 112, Window(4), 1.1),
    ],
)
def test_a_table_agrees_with_lax_in_values_moments_and_gradients(shape, size, channels, window, blank_share):
    (rows, places), kernel = (
        table_of(shape, blank_share),
        normal(size, size, shape[-1], channels) / size / shape[-1] ** 0.5,
    )
    arguments, make = (kernel, rows[: places.max() + 1], *normal(2, shape[-1])), activated(places)
    plain = with_gradients(lambda kernel, *rest: plain_convolve(make(*rest), kernel, window), *arguments)
    for lanes in LANES:
        ours = with_gradients(lambda kernel, *rest, n=lanes: convolve(make(*rest), kernel, window, n), *arguments)
        assert_alike(ours, plain)


@pytest.mark.parametrize(
    ("shape", "size", "channels", "window"),
    [((13, 9, 12, 1), 4, 16, Window(2, ((0, 1), (0, 0)))), ((2, 10, 7, 3), 3, 5, Window(3, ((1, 1), (2, 0))))],
)
def test_pictures_agree_with_lax_and_their_blank_pixels_get_gradients_of_their_own(shape, size, channels, window):
    pictures, kernel = normal(*shape) * (normal(*shape[:3], 1) > 1.7), normal(size, size, shape[-1], channels)
    plain = with_gradients(lambda *both: plain_convolve(*both, window), pictures, kernel)
    for lanes in LANES:
        assert_alike(with_gradients(lambda *both, n=lanes: convolve(*both, window, n), pictures, kernel), plain)
        shared = with_gradients(lambda kernel, n=lanes: convolve(pictures, kernel, window, n), kernel)
        assert_alike(shared, [*plain[:3], plain[-1]])


def test_only_the_patches_that_see_something_have_rows():
    pictures = np.zeros((2, 4, 6, 3), "f")
    pictures[0, 3, 2, 1], pictures[1, 0, 5, 2] = 1, np.nan
    first = kernels.convolve(pictures, normal(2, 2, 3, 4), Window(2))[0]
    assert first.places.tolist() == [[[0, 0, 0], [0, 1, 0]], [[0, 0, 2], [0, 0, 0]]]
    second = kernels.convolve(Activated(first, *normal(2, 4)), normal(2, 2, 4, 4), Window(1, ((0, 0), (0, 1))))[0]
    assert second.places.tolist() == [[[1, 2, 3]], [[0, 4, 5]]]  # Padding differs from an activated blank.


@pytest.mark.parametrize("shape", [(3, 4, 5, 19), (2, 1, 1, 1)])
def test_the_summary_agrees_with_numpys_and_ties_share_the_gradient(shape):
    rows, places = table_of(shape, 0.4)
    arguments = rows[: places.max() + 1].round(), *(8 * normal(2, shape[-1])).round() / 8  # No product is rounded.
    make = activated(places)

    def plain(*arguments):
        maps = make(*arguments).computed()
        return jnp.concatenate([maps.max((1, 2))[:, None], maps.mean(1), maps.mean(2)], axis=1)

    for lanes in LANES:
        ours = with_gradients(lambda *arguments, n=lanes: kernels.summarise(make(*arguments), n), *arguments)
        assert_alike(ours, with_gradients(plain, *arguments))


def layers_of(*sizes):
    return [(normal(*shape) / 3, normal(shape[1])) for shape in itertools.pairwise(sizes)]


@pytest.mark.parametrize(("rows", "sizes", "leak"), [(101, (3, 64, 32, 1), 0.2), (1, (19, 16, 48, 1), 0)])
def test_the_perceptron_agrees_with_its_plain_form(rows, sizes, leak):
    inputs, layers = normal(rows, sizes[0]), layers_of(*sizes)
    plain, *ours = (
        with_gradients(lambda *own, n=n: kernels.perceptron(*own, leak, n), inputs, layers) for n in (0, *LANES)
    )
    for one in ours:
        assert_alike(one, plain)
    assert np.isnan(kernels.perceptron(np.nan * inputs, layers, leak)).all()


@pytest.mark.parametrize("lanes", [0, *LANES])
def test_the_perceptron_leaks_below_zero_in_both_hidden_layers(lanes):
    layers = [(np.ones(shape, "f") / shape[0], np.zeros(shape[1], "f")) for shape in [(1, 16), (16, 16), (16, 1)]]
    assert kernels.perceptron(np.float32([[8], [-8]]), layers, 0.5, lanes).tolist() == [[8], [-2]]


@pytest.mark.parametrize("size", [16, 37])
def test_the_lstms_step_agrees_with_its_plain_form(size):
    before, tokens = np.arange(53) % 5, np.arange(53) % 7
    arguments = normal(6, 4 * size), normal(6, size), 3 * normal(7, 4 * size)
    plain, *ours = (
        with_gradients(lambda *own, n=n: kernels.lstm_step(*own[:2], before, own[2], tokens, n), *arguments)
        for n in (0, *LANES)
    )
    for one in ours:
        assert_alike(one, plain, 1e-5)


@pytest.mark.parametrize("scale", [1, 300])  # The second saturates the gates.
def test_the_grus_step_agrees_with_its_plain_form(scale):
    tokens = np.arange(53) % 7
    arguments = normal(53, 32), scale * normal(7, 96), normal(32, 96) / 5, normal(32)
    plain, *ours = (
        with_gradients(lambda state, *rest, n=n: kernels.gru_step(state, tokens, *rest, n), *arguments)
        for n in (0, *LANES)
    )
    for one in ours:
        assert_alike(one, plain, 1e-5)
    assert np.isnan(kernels.gru_step(np.nan * arguments[0], tokens, *arguments[1:])).all()


@pytest.mark.parametrize("size", [16, 5])
def test_the_gru_has_the_parameters_and_the_states_of_flaxs(size):
    embeddings, tokens, theirs = normal(4, 3), np.array([[0, 3, 1], [2, 2, 0]]), nn.RNN(nn.GRUCell(size))
    shapes = jax.eval_shape(Reader(size).init, jax.random.key(0), embeddings, tokens)
    variables = jax.tree.map(lambda one: normal(*one.shape) / 2, shapes)
    for gate, layer in enumerate(variables["params"]["cell"].values()):
        layer["kernel"] += gate / 20
    ours = np.stack(jax.jit(Reader(size).apply)(variables, embeddings, tokens), axis=1)
    np.testing.assert_allclose(ours, jax.jit(theirs.apply)(variables, embeddings[tokens]), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["strided", pytest.param("conv4", marks=pytest.mark.slow)])
def test_an_encoder_trains_alike_with_and_without_the_kernels(name):
    direct, native = (
        ENCODERS[name](AgentSettings(encoder=name, positions=True, convolution=c)) for c in ("direct", "native")
    )
    images = normal(4, 39, 22, 3)
    images[:3, 9:] = 0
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
    assert "ctd_convolution" in str(jax.make_jaxpr(direct.apply)(variables, images[0]))
    ours, plain = (jax.vmap(form.apply, (None, 0))(variables, images) for form in (direct, native))
    np.testing.assert_allclose(ours, plain, atol=1e-5)
    table = kernels.convolve(images[1], normal(3, 3, 2, 5), Window())[0]
    assert np.isnan(kernels.summarise(Activated(table, *normal(2, 5)))[:, 0]).all(axis=1).tolist() == [0, 0, 1]


def test_shapes_that_do_not_fit_are_refused_on_both_sides():
    images, line = normal(2, 4, 4, 3), normal(3)
    for kernel in (normal(3, 3, 2, 4), normal(5, 5, 3, 4), normal(3, 2, 3, 4)):
        with pytest.raises(ValueError, match="does not fit"):
            kernels.convolve(images, kernel, Window())
    rows, places = table_of((2, 4, 4, 16), 0)
    for refused in (
        lambda: call("ctd_summarise", [floats(2, 8, 16)], rows, places, *normal(2, 16), lanes=4),
        lambda: kernels.summarise(Activated(Table(rows, places + 1), line, line)),
        lambda: kernels.summarise(Activated(Table(rows, -places), line, line)),
        lambda: kernels.convolve(Activated(Table(rows[1:], places), line, line), normal(3, 3, 3, 4), Window()),
        lambda: kernels.perceptron(normal(2, 3), layers_of(3, 16, 24, 1), 0),
        lambda: kernels.perceptron(normal(2, 3), layers_of(3, 16, 16, 2), 0),
        lambda: kernels.gru_step(normal(2, 16), np.array([0, 3]), normal(3, 48), normal(16, 48), normal(16)),
    ):
        with pytest.raises(Exception, match="do not fit one another"):
            jax.block_until_ready(refused())


def test_without_the_kernels_patches_run_and_say_why(monkeypatch, tmp_path):
    (broken := tmp_path / "calls.so").write_text("no library")
    refused = load(str(broken))
    assert refused.lanes == 0 and "do not load" in refused.note
    monkeypatch.setattr(kernels, "library", lambda: Library(0, "there was no compiler"))
    assert chosen_form("auto") == ("patches", "there was no compiler")
    with pytest.raises(UserError, match="direct, but there was no compiler"):
        chosen_form("direct")
