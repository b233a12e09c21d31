import jax
import numpy as np
import pytest

from ctd_jax.functional.rounds import draw_pooled_rounds
from ctd_jax.games import GAMES
from ctd_jax.games.sampling.balance import balanced, balanced_order
from ctd_jax.games.sampling.samplers import make_sampler
from ctd_jax.settings import DataSettings
from helpers import custom_world, world

pytestmark = pytest.mark.usefixtures("quick_compilation")


def test_a_tour_keeps_to_the_chances():
    tour = balanced_order(np.array([[0, 2], [0, 3], [1, -1]]), np.array([0.5, 0.3, 0.2]))
    for start in (0, 17, 2000):
        np.testing.assert_allclose(np.bincount(tour[start : start + 100]), [50, 30, 20], atol=2)


def pools(sampler):
    def draw(key):
        return draw_pooled_rounds(key, sampler, GAMES["mref"].round_spec(20, 20), 32, 6, (72, 64))[1]

    sampler = jax.device_put(sampler)
    return jax.device_get(jax.jit(lambda: jax.vmap(draw)(jax.random.split(jax.random.key(0), 50)))())


@pytest.mark.parametrize("name", ["shape", pytest.param("mnist", marks=pytest.mark.slow)])
def test_a_balanced_pool_serves_every_round_and_hides_what_is_withheld(name):
    sampler = balanced(make_sampler(world(name), False, "train", DataSettings(strict_holdout=True)))
    for view in pools(sampler):
        assert np.isin(view.observations.objects, sampler.visible).all() and view.targets.any(axis=-1).all()


def test_a_balanced_pool_spreads_the_colours_evenly_over_each_shape():
    def unevenness(sampler):
        concepts = sampler.objects[np.asarray(pools(sampler).sender.observations.objects)]
        return np.var([np.bincount(6 * pool[:, 0] + pool[:, 1] - 5, minlength=30) for pool in concepts])

    sampler = make_sampler(world("shape"), False, "train", DataSettings())
    assert unevenness(balanced(sampler)) < unevenness(sampler) / 3


def test_a_tour_reaches_each_of_things_100_000_objects():
    tour = balanced(make_sampler(world("thing"), False, "train", DataSettings())).balanced_order
    assert len(set(tour.objects[tour.starts].tolist())) == 100_000


@pytest.mark.parametrize("attributes", [1, pytest.param(12, marks=pytest.mark.slow)])
def test_pools_draw_every_one_of_many_training_rows(attributes):
    rng = np.random.default_rng(0)
    labels = {f"a{number}": rng.choice(list("xyz"), 8000) for number in range(attributes)}
    sampler = balanced(
        make_sampler(custom_world({"features": rng.random((8000, 2)), **labels}), False, "train", DataSettings())
    )

    def draw(key):
        return draw_pooled_rounds(key, jax.device_put(sampler), GAMES["mref"].round_spec(1, 1), 1, 0, (128, 2))[
            1
        ].sender

    drawn = jax.jit(jax.vmap(draw))(jax.random.split(jax.random.key(0), 4000)).observations.objects
    assert len(sampler.visible) > 6000 and np.array_equal(np.unique(drawn), sampler.visible)
