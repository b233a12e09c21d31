import numpy as np
import pytest

from ctd_jax.metrics.familiarity import DECLINE, fit_familiar


def test_distances_are_mahalanobis_where_the_features_are_few():
    rows = np.random.default_rng(0).normal(size=(300, 3)) @ np.array([[1, 2, 0], [0, 1, 0], [0, 3, 0.5]])
    centred = rows[200:] - rows[:200].mean(axis=0)
    expected = (centred @ np.linalg.inv(np.cov(rows[:200].T, bias=True)) * centred).sum(axis=1)
    np.testing.assert_allclose(fit_familiar(rows[:200], rows[200:]).usual, np.sort(expected), rtol=1e-6)


@pytest.mark.parametrize("checked", [20, 1000])
def test_objects_like_the_usual_ones_pass_and_those_off_their_subspace_do_not(checked):
    rng = np.random.default_rng(0)
    usual, other = (rng.normal(size=(3000, 10)) @ rng.normal(size=(10, 200)) for _ in range(2))
    usual += 0.3 * rng.normal(size=usual.shape)
    familiar = fit_familiar(usual[:1000], usual[1000 : 1000 + checked])
    assert np.mean(familiar.familiarity(usual[2000:]) < DECLINE) < 0.025
    assert familiar.familiarity(usual[2000:]).mean() == pytest.approx(0.5, abs=0.15)
    assert (familiar.familiarity(other) == 0).all()


def test_features_that_never_vary_give_no_nan():
    familiar = fit_familiar(np.ones((5, 3)), np.ones((2, 3)))
    first, second = familiar.familiarity(np.array([[1.0, 1, 1], [1, 2, 1]]))
    assert first > DECLINE and second == 0
