import itertools

import numpy as np
import pytest

from ctd_jax.discovery.additive import Model, one_hots, refined
from ctd_jax.discovery.information import entropy, redundancy, shared_by_splits, shared_information, total_correlation
from ctd_jax.discovery.merit import Merit
from ctd_jax.discovery.search import without_combinations
from ctd_jax.discovery.units import grouped, sparse_code
from ctd_jax.discovery.whitening import Whitening

SIZES = (4, 3)
VALUES = np.array(list(itertools.product(*map(range, SIZES))) * 100)
RNG = np.random.default_rng(0)
FEATURES = one_hots(VALUES, SIZES).T @ np.eye(7, 10) + RNG.normal(0, 0.02, (1200, 10))
WHITENING = Whitening.of(FEATURES, 10)
POINTS = WHITENING(FEATURES)
MERIT = Merit(POINTS, WHITENING.variances)
FIRST, SECOND = VALUES.T
SLICE = (FEATURES[:, -1] > 0).astype(int)  # A cut through noise.


def same(found, wanted):
    return entropy(found) == pytest.approx(entropy(wanted)) == entropy(found, wanted)


def test_independent_attributes_share_nothing_and_a_copy_shares_all():
    assert entropy(FIRST, SECOND) == pytest.approx(np.log(12)) and shared_information(FIRST, SECOND) == 0
    assert shared_information(SECOND, SECOND) == pytest.approx(np.log(3) - 4 / 2400)


def test_an_attribute_that_only_two_others_give_away_together_is_redundant():
    values = np.column_stack([FIRST % 2, FIRST // 2, FIRST % 2 ^ FIRST // 2])
    assert total_correlation(values) == pytest.approx(np.log(2), abs=0.01)
    assert redundancy(values, 0.25) == pytest.approx(np.log(2) - 0.25, abs=0.01) and redundancy(values, 1) == 0


def test_only_a_split_along_another_attribute_is_shared_with_it():
    column = np.where((SECOND == 0) & (FIRST < 2), 3, SECOND)
    shared = shared_by_splits(column, np.array([3, 2, 1, 0]), FIRST)
    np.testing.assert_allclose(shared, np.array([1, 0, 0, 1]) * np.log(2) / 3, atol=0.003)


def test_an_attribute_with_gaps_counts_in_full_and_a_slice_of_noise_does_not():
    assert MERIT.information(FIRST) == pytest.approx(np.log(4), abs=0.02)
    assert MERIT.information(SLICE) == pytest.approx(0, abs=0.03)
    assert MERIT(VALUES) == pytest.approx(np.log(12), abs=0.03)


def test_a_product_of_two_attributes_counts_half_however_crisp_its_values_are():
    product = 3 * FIRST + SECOND
    features = np.hstack([FEATURES, np.eye(12)[product] / 4])
    whitening = Whitening.of(features, 22)
    merit = Merit(whitening(features), whitening.variances)
    assert merit.information(product) == pytest.approx(np.log(12), abs=0.03)
    assert merit(product[:, None]) == pytest.approx(np.log(12) / 2, abs=0.03)


def test_merging_undoes_splits_by_noise_and_by_another_attribute_and_then_keeps_to_the_cap():
    split = np.column_stack([2 * FIRST + SLICE, np.where((SECOND == 0) & (FIRST < 2), 3, SECOND)])
    assert all(map(same, MERIT.merged(split, 100).T, VALUES.T))
    assert (MERIT.merged(VALUES, 5).max(axis=0) + 1).sum() == 5


def test_a_value_that_two_other_attributes_give_away_together_is_merged_back():
    split = np.where((SECOND == 0) & (FIRST % 2 != FIRST // 2), 3, SECOND)
    found = without_combinations(POINTS, WHITENING.variances, np.column_stack([FIRST % 2, FIRST // 2, split]))
    assert same(found[:, 2], SECOND) and (without_combinations(POINTS, WHITENING.variances, VALUES) == VALUES).all()


def test_em_mends_wrong_values_and_its_model_names_objects_from_scratch():
    wrong = np.where(np.random.default_rng(1).random(VALUES.shape) < 0.3, 0, VALUES)
    assert (refined(POINTS, wrong, SIZES, 5) == VALUES).all()
    assert (Model.of(POINTS, VALUES, SIZES).values(POINTS) == VALUES).all()


def test_sparse_coding_gives_each_of_some_independent_causes_a_unit():
    rng = np.random.default_rng(0)
    causes = rng.random((6, 600)) < 0.3
    points = causes.T + rng.normal(0, 0.05, (600, 6))
    points = ((points - points.mean(axis=0)) / points.std(axis=0)).astype(np.float32)
    units = sparse_code(points, 6, 2, rng)
    assert all(any(same(unit.astype(int), cause.astype(int)) for unit in units) for cause in causes)


def test_units_that_exclude_each_other_make_one_attribute_with_a_value_for_none_of_them():
    units = np.array([FIRST == 0, SECOND == 1, FIRST == 3, SECOND != 2, FIRST == 1])
    found = grouped(units, 3, MERIT)
    assert same(found[:, 0], FIRST) and same(found[:, 1], SECOND) and not found[:, 2].any()
