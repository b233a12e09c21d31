"""The kernels that stand in for what JAX and optax do themselves."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from ctd_jax import Stage, kernels
from ctd_jax.kernels.library import call, call_in_place, floats
from ctd_jax.training.optimisers import clipped, optimise, optimiser_of
from marks import KERNELS

pytestmark = [KERNELS, pytest.mark.usefixtures("quick_compilation")]
LANES = [lanes for lanes in (4, 8, 16) if lanes <= kernels.library().lanes]


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("f")


def assert_alike(ours, theirs, tolerance=1e-5):
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=tolerance * (1 + np.abs(y).max())), ours, theirs)


def test_a_quick_key_draws_jaxs_own_numbers():
    def draws(key):
        keys = jax.random.split(jax.random.fold_in(key, 2**31 + 5), 3)
        each = jax.vmap(lambda key: jax.random.bits(key, (37,)))(keys)
        return jax.random.key_data(keys), each, jax.random.bits(key, (2, 0)), jax.random.bits(key, (3,), "uint8")

    key = jax.random.key(7)
    for lanes in LANES:
        assert "ctd_threefry" in jax.jit(draws).lower(kernels.quick_key(key, lanes)).as_text()
        jax.tree.map(np.testing.assert_array_equal, jax.jit(draws)(kernels.quick_key(key, lanes)), jax.jit(draws)(key))
    assert kernels.standard_key(kernels.quick_key(key)) == key


def test_a_key_of_another_kind_is_left_as_it_is():
    key = jax.random.key(0, impl="rbg")
    assert kernels.quick_key(key) is key
    with jax.threefry_partitionable(False):
        assert kernels.quick_key(key := jax.random.key(0)) is key


@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize(("rows", "terms", "columns"), [(1, 1, 1), (3, 50, 37), (70, 450, 19), (9, 2, 5)])
def test_the_product_and_its_first_two_derivatives_are_jaxs(rows, terms, columns, flipped):
    factors = normal(rows, terms) / terms**0.5, normal(columns, terms) if flipped else normal(terms, columns)

    def derivatives(lanes):
        def first(*factors):
            return jax.grad(lambda *both: jnp.sin(kernels.matmul(*both, flipped, lanes)).sum(), (0, 1))(*factors)

        second = jax.grad(lambda *both: sum((part**2).mean() for part in first(*both)), (0, 1))
        return jax.jit(lambda *both: (kernels.matmul(*both, flipped, lanes), first(*both), second(*both)))(*factors)

    plain = derivatives(0)
    for lanes in LANES:
        assert_alike(derivatives(lanes), plain, 1e-4)


def test_the_product_takes_leading_axes_and_vmap_and_refuses_a_misfit():
    left, right = normal(2, 3, 5), normal(2, 5, 4)
    assert_alike(kernels.matmul(left, right[0]), left @ right[0])
    assert_alike(jax.vmap(kernels.matmul)(left, right), left @ right)
    with pytest.raises((TypeError, ValueError)):
        kernels.matmul(left, right[0].T)


def parameters(seed):
    shapes = {"tall": (40, 9), "wide": (5, 33), "convolution": (3, 3, 2, 16), "column": (7, 1)}
    layers = {name: {"kernel": normal(*shape, seed=seed)} for name, shape in shapes.items()}
    return layers | {"bias": normal(21, seed=seed), "words": normal(6, 4, seed=seed), "scale": normal(seed=seed)}


def optax_muon(rate, decay):
    def matrices(params):
        numbers = optax.contrib.MuonDimensionNumbers
        return {
            name: {"kernel": numbers(tuple(range(x["kernel"].ndim - 1)), -1)} if isinstance(x, dict) else None
            for name, x in params.items()
        }

    options = {"weight_decay": decay, "adam_weight_decay": decay, "consistent_rms": 0.3, "ns_steps": 4, "beta": 0.9}
    return optax.contrib.muon(rate, muon_weight_dimension_numbers=matrices, **options)


@pytest.mark.parametrize("lanes", [0, *LANES[-1:], *(pytest.param(n, marks=pytest.mark.slow) for n in LANES[:-1])])
@pytest.mark.parametrize(("name", "decay"), [("adam", 0.0), ("muon", 0.5)])
def test_three_steps_of_an_optimiser_are_optaxs(monkeypatch, name, decay, lanes):
    def three_steps(step, state):
        gradients = jax.tree.map(lambda *each: np.stack(each), *map(parameters, (1, 2, 3)))
        return jax.lax.scan(lambda carry, gradient: (step(gradient, *carry), None), (parameters(0), state), gradients)[
            0
        ][0]

    def by_optax(optimiser):
        def step(gradient, params, state):
            updates, state = optimiser.update(gradient, state, params)
            return optax.apply_updates(params, updates), state

        return three_steps(step, optimiser.init(parameters(0)))

    monkeypatch.setattr(kernels, "lanes_for", lambda *_: lanes)
    stage = Stage("s", optimiser=name, weight_decay=decay).completed()
    start = optimiser_of(stage, "sender", 0.1).init(parameters(0))
    ours = three_steps(lambda *arguments: optimise(stage, "sender", jnp.float32(0.1), *arguments), start)
    expected = by_optax(optax.adamw(0.1, weight_decay=decay))
    if name == "muon":  # optax gives the other parameters Nesterov's Adam, and we give them the plain one.
        expected |= {key: x for key, x in by_optax(optax_muon(0.1, decay)).items() if isinstance(x, dict)}
    assert_alike(ours, expected, 2e-4)


def test_one_can_differentiate_through_an_optimisers_step():
    stage, params = Stage("s").completed(), {"bias": jnp.ones(3)}

    def after(rate):
        gradient = clipped({"bias": jnp.array([3.0, 4.0, 5.0])}, 1.0)
        return optimise(stage, "sender", rate, gradient, params, optax.adam(1).init(params))[0]["bias"].sum()

    assert jax.grad(after)(0.1) == pytest.approx(-3, 1e-4)  # Adam's first step is the rate itself.


@pytest.mark.parametrize("lanes", LANES)
def test_clipping_scales_only_a_norm_above_the_limit_and_passes_nan_on(lanes):
    arrays = [np.full(36, 0.5, "f"), np.float32(4)]  # Their norm is 5.
    assert_alike(kernels.clip(arrays, 1.0, lanes), [x / 5 for x in arrays], 1e-7)
    assert_alike(kernels.clip(arrays, 6.0, lanes), arrays, 0)
    assert np.isnan(kernels.clip([arrays[0], np.float32("nan")], 1.0, lanes)[0]).all()


def test_arrays_that_do_not_fit_are_refused():
    line, numbers = normal(3), (np.int32([0]), np.int32(1), np.float32(1), np.float32(0))
    for refused in (
        lambda: call(
            "ctd_matmul", [floats(2, 3)], normal(2, 4), normal(5, 3), left_flipped=0, right_flipped=0, lanes=4
        ),
        lambda: call(
            "ctd_threefry", [jax.ShapeDtypeStruct((2, 3), "uint32")], np.uint32([0, 1]), np.uint32(0), lanes=4
        ),
        lambda: call_in_place("ctd_optimise", numbers, [line, line, line], [normal(2)], 4),
        lambda: call_in_place("ctd_optimise", numbers, [line, line], [line], 4),
    ):
        with pytest.raises(Exception, match="do not fit one another"):
            jax.block_until_ready(refused())
