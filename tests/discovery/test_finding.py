import dataclasses
import functools

import numpy as np
import pytest

import ctd_jax
from ctd_jax import metrics
from ctd_jax.config.loading import changed
from ctd_jax.data.concepts import NO_CONCEPT
from ctd_jax.discovery import discover, discover_with
from ctd_jax.discovery.labels import reveal_cells, reveal_objects
from ctd_jax.discovery.whitening import Whitening
from ctd_jax.games.sampling.samplers import make_sampler
from ctd_jax.settings import DiscoverySettings
from ctd_jax.worlds import WORLDS
from ctd_jax.worlds.base import attributes_in_turn
from ctd_jax.zoo.ctd.found import find, revealed
from ctd_jax.zoo.ctd.studies.first_stage import first_stage_cbm, hidden_thing
from ctd_jax.zoo.ctd.studies.problems import Problem
from helpers import settings, world

SIZES = (2, 3, 5)
LARGER = ((3, 3, 3), 600), ((2, 30), 1000), ((12, 12), 800)  # Each attribute's values, and the objects.
THREE = {"channel.message_length": 3}


@functools.cache
def mixed():
    """Features that add a random vector for each value, and the values."""
    rng = np.random.default_rng(0)
    values = rng.integers(SIZES, size=(900, 3))
    features = sum(rng.normal(size=(size, 30))[column] for size, column in zip(SIZES, values.T, strict=True))
    return features + rng.normal(0, 0.3, features.shape), values


def cbm(found, values):
    return metrics.score(found, values, shared_concepts=False)["cbm"]


def hidden(keys):
    chosen = settings("custom:unlabelled", {"data.source": hidden_thing(900, 3, 4)} | keys)
    return WORLDS["custom"](chosen), chosen


def test_whitened_components_have_variance_one_and_constant_features_none():
    features = np.column_stack([mixed()[0][:, :3] * [1, 10, 100], np.ones(900)])
    points = Whitening.of(features, 10)(features)
    np.testing.assert_allclose(points.T @ points / 900, np.eye(3), atol=1e-5)
    with pytest.raises(ctd_jax.UserError, match="look the same"):
        Whitening.of(np.ones((20, 3)), 2)


@pytest.mark.parametrize("sample", [300, 700])
def test_attributes_of_unequal_sizes_are_found_in_a_sample_or_in_all_and_name_new_objects(monkeypatch, sample):
    monkeypatch.setattr("ctd_jax.discovery.SMALLEST_SAMPLE", sample)
    features, values = mixed()
    finder = discover(features[:700], 3, DiscoverySettings(concepts=20, rank=10))
    assert sorted(finder.sizes) == [2, 3, 5] and cbm(finder.concepts_of(features[700:]), values[700:]) == 1


@pytest.mark.parametrize(
    ("sizes", "objects"), [((2, 2), 400), *(pytest.param(*case, marks=pytest.mark.slow) for case in LARGER)]
)
def test_without_a_cap_it_finds_few_values_as_well_as_many(sizes, objects):
    rng = np.random.default_rng(1)
    values = rng.integers(sizes, size=(objects, len(sizes)))
    sums = sum(rng.normal(size=(size, 64))[column] for size, column in zip(sizes, values.T, strict=True))
    features = np.maximum(sums, 0) + rng.normal(0, 0.1, sums.shape)  # So combinations of values stand apart too.
    finder = discover(features, len(sizes), DiscoverySettings())
    assert sorted(finder.sizes) == list(sizes) and cbm(finder.concepts_of(features), values) == 1


@pytest.mark.slow
def test_a_large_skewed_attribute_behind_a_tanh_network_is_found_whole():
    columns = Problem(0, (6, 9, 7, 12), 2000, skew=0.5, depth=2, gain=1.5, features=64, noise=0.1).columns()
    finder = discover(features := columns.pop("features"), 4, DiscoverySettings())
    assert sorted(finder.sizes) == [6, 7, 9, 12]
    assert cbm(finder.concepts_of(features), np.transpose([*columns.values()])) > 0.995


@pytest.mark.slow
def test_without_a_cap_a_baseline_has_as_many_units_as_ours_finds_concepts():
    assert discover(mixed()[0], 3, DiscoverySettings("k-means")).total == sum(SIZES)


@pytest.mark.parametrize("method", ["attributes", "k-means", "autoencoder"])
@pytest.mark.parametrize("features", [mixed()[0][:200], np.random.default_rng(0).normal(size=(12, 1))])
def test_any_features_get_as_many_different_concepts_as_asked_within_the_cap(method, features):
    finder = discover(features, 3, DiscoverySettings(method, concepts=7))
    found = finder.concepts_of(features)
    assert found.shape == (len(features), 3) and (np.diff(found) > 0).all() and found.max() < finder.total <= 7


@pytest.mark.parametrize("method", ["k-means", "autoencoder"])
def test_the_baselines_find_plain_clusters(method):
    rng = np.random.default_rng(0)
    kinds = rng.integers(4, size=(400, 1))
    features = np.eye(4)[kinds[:, 0]] + rng.normal(0, 0.05, (400, 4))
    finder = discover(features, 1, DiscoverySettings(method, concepts=4, whiten=False))
    assert cbm(finder.concepts_of(features), kinds) == 1


def test_three_labels_of_each_concept_name_every_object():
    features, values = mixed()
    concepts, attributes = values + np.array([0, 2, 5]), attributes_in_turn(dict(zip("abc", SIZES, strict=True)))
    known = reveal_cells(concepts, attributes, 3, np.random.default_rng(0))
    assert np.bincount(concepts[known >= 0]).tolist() == [3] * 10 and (known == values)[known >= 0].all()
    assert (discover_with(features, known, SIZES, DiscoverySettings()).concepts_of(features) == concepts).all()


def test_whole_objects_are_revealed_within_each_concepts_allowance():
    objects = np.array([[0, 0], [0, 1], [1, 2], [2, NO_CONCEPT], [NO_CONCEPT, NO_CONCEPT]] * 9)
    for count in (1, 2, 5):
        chosen = objects[reveal_objects(objects, count, np.random.default_rng(count))]
        assert np.bincount(chosen[chosen >= 0]).max() == count and (chosen >= 0).any(axis=1).all()


@pytest.mark.parametrize("labels", [pytest.param(0, marks=pytest.mark.slow), 2])
def test_labels_that_are_not_revealed_change_nothing_that_is_trained_on(labels):
    given, chosen = hidden({"discovery.labels": labels} | THREE)
    given = dataclasses.replace(given, holds_out=False)
    rows, known = revealed(given, chosen, 0)
    scrambled = np.random.default_rng(0).permutation(given.objects)
    if labels:  # Which cells are revealed follows from the training labels, so only the other splits' can change.
        scrambled[rows] = given.objects[rows]
    found, again = find(given, chosen, 0).world, find(dataclasses.replace(given, objects=scrambled), chosen, 0).world
    assert (known >= 0).sum() == 12 * labels and (found.objects == again.objects).all()
    assert (given.homes[found.stimuli.observations.objects] == 0).all()


@pytest.mark.slow
def test_the_first_stage_sees_no_held_out_phrase_and_finds_what_a_network_hides():
    given, chosen = hidden(THREE)
    held = {tuple(row) for split in ("validation", "test") for row in given.phrases[split]}
    assert held and not held & set(map(tuple, given.objects[find(given, chosen, 0).world.stimuli.observations.objects]))
    assert first_stage_cbm(given, chosen, 0) == 1


def test_digits_with_a_few_labels_are_trained_on_alone():
    chosen = settings("mnist", {"decompose.oracle": False, "discovery.labels": 2})
    found, other = (find(world("mnist"), chosen, seed).world for seed in (0, 1))
    shown = make_sampler(found, False, "train", chosen.data).visible
    assert np.bincount(found.objects[shown].ravel()).max() == 2 and found.stimuli.style_size == 0
    assert (found.objects[shown] == world("mnist").objects[found.stimuli.observations.objects[shown]]).all()
    assert set(shown) != set(make_sampler(other, False, "train", chosen.data).visible)


def test_the_labels_that_are_revealed_follow_from_both_seeds():
    given, chosen = hidden({"discovery.labels": 2})
    known = revealed(given, chosen, 0)[1]
    assert (known == revealed(given, changed(chosen, {"num_seeds": 3}), 0)[1]).all()
    assert (known != revealed(given, chosen, 1)[1]).any()
    assert (known != revealed(given, changed(chosen, {"discovery.seed": 1}), 0)[1]).any()


def test_a_table_whose_cells_are_mostly_empty_has_its_labels_spread_to_all():
    columns, rng = hidden_thing(900, 3, 4), np.random.default_rng(0)
    blanked = {name: np.where(rng.random(900) < 0.95, np.nan, columns[name]) for name in ("a1", "a2", "a3")}
    chosen = settings("custom:unlabelled", {"data.source": columns | blanked, "discovery.labels": 1000})
    found = find(WORLDS["custom"](chosen), chosen, 0).world
    wanted = np.column_stack([columns[name] for name in blanked]) + np.array([0, 4, 8])
    assert len(found.objects) > 600 and (found.objects == wanted[found.stimuli.observations.objects]).all()
