import jax
import numpy as np
import pytest
from scipy import stats

from ctd_jax.functional.shuffling import shuffled


@pytest.mark.parametrize("count", [1, 2, 21_010])
def test_every_number_comes_once(count):
    np.testing.assert_array_equal(np.sort(shuffled(jax.random.key(1), np.arange(count), count)), np.arange(count))


def test_any_two_numbers_are_as_likely_at_the_first_two_places():
    keys = jax.random.split(jax.random.key(0), 4200)
    first, second = jax.vmap(lambda key: shuffled(key, np.arange(2), 7))(keys).T
    counts = np.bincount(7 * first + second, minlength=49).reshape(7, 7)
    assert stats.chisquare(counts[~np.eye(7, dtype=bool)]).pvalue > 0.01
