"""The game `naming`: its batches, its channel's choice of words, and its loss."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctd_jax.agents.layers import Standardise
from ctd_jax.channels import Predicates
from ctd_jax.functional import View, sampler_of
from ctd_jax.functional.predicates import affinities, distinct_words, naming_loss, rivals_among, true_words
from ctd_jax.games.sampling.every_concept import ConceptDrawing, evened

# Concept 0 has 90% of the objects and concept 2 has 1%. Concept 3 has half.
SKEWED = np.column_stack([np.repeat([0, 1, 2], [900, 90, 10]), np.resize([3, 4], 1000)])


def batches(sampler, rounds=8):
    draw = ConceptDrawing(rounds, 0, (64, 32))
    return jax.jit(jax.vmap(draw, (0, None)))(jax.random.split(jax.random.key(0), 300), sampler)


@pytest.mark.parametrize("rounds", [8, 3])
def test_the_weights_give_each_concept_its_true_share_and_a_rounds_place_says_nothing(rounds):
    drawn, weights = batches(sampler_of(SKEWED), rounds)
    for view, weight in zip(drawn, weights, strict=True):
        assert view.targets.shape[1] == min(rounds, 5) and view.targets.any(axis=-1).all()
        has = (SKEWED[view.observations.objects][..., None] == np.arange(5)).any(axis=-2)
        np.testing.assert_allclose((weight[..., None] * has).sum(1).mean(0), [0.9, 0.09, 0.01, 0.5, 0.5], rtol=0.1)
        asked = (np.asarray(view.targets)[..., None] == has[:, None]).all(axis=2).argmax(axis=-1)
        assert all(len(set(row)) == len(row) for row in asked.tolist())
        assert np.bincount(asked[:, 0]).min() > 35


def test_a_combination_sixteen_times_as_common_counts_half_for_each_object():
    weights = evened(jax.device_get(sampler_of([[0, 2]] * 16 + [[1, 3]]))).weights
    np.testing.assert_allclose(weights, [0.5] * 16 + [1])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**31))
def test_no_word_is_given_twice_while_another_is_free(seed):
    support = np.random.default_rng(seed).normal(size=(6, 4)) + np.array([9, 0, 0, 0])
    assert sorted(distinct_words(jnp.array(support[:4])).tolist()) == [0, 1, 2, 3]
    assert sorted(np.bincount(distinct_words(jnp.array(support)))) == [1, 1, 2, 2]


def test_a_message_has_one_value_of_each_attribute_unless_it_is_sure_of_a_new_pair():
    rivals = jnp.array(np.kron(np.eye(2), np.ones((3, 3))) - np.eye(6), bool)
    words, worthwhile = true_words(jnp.log(jnp.array([0.5, 0.45, 0.05, 0.35, 0.33, 0.32])), rivals, 3)
    assert (words.tolist(), worthwhile.tolist()) == ([0, 3, 1], [True, True, False])
    never_together = rivals.at[0, 3].set(True).at[3, 0].set(True)
    words, _ = true_words(jnp.log(jnp.array([0.98, 0.01, 0.01, 0.96, 0.02, 0.02])), never_together, 2)
    assert words.tolist() == [0, 3]


def test_a_held_out_pair_of_two_attributes_is_not_taken_for_rivals():
    one_attribute = np.equal.outer(*[np.repeat([0, 1], [5, 4])] * 2) & ~np.eye(9, dtype=bool)
    apart = one_attribute.copy()
    apart[[0, 5, 1, 6], [5, 0, 6, 1]] = True
    rivals = rivals_among(jnp.arange(9), jnp.array(apart), jnp.repeat(jnp.array([0.2, 0.25]), np.array([5, 4])))
    np.testing.assert_array_equal(rivals, one_attribute)


def test_few_known_labels_do_not_make_rivals_of_independent_concepts():
    rng = np.random.default_rng(0)
    first, second = rng.random((2, 20_000)) < 0.5
    known = np.repeat(rng.random((2, 20_000)) < 0.1, [2, 1], axis=0)
    holds = np.array([first, ~first, second])
    rivals = affinities(jnp.array(holds & known), jnp.array(~holds & known), jnp.full(20_000, 1 / 20_000)) < 0
    assert rivals.tolist() == [[False, True, False], [True, False, False], [False, False, False]]


def test_the_loss_is_a_softmax_over_rivals_and_ignores_an_unknown_label():
    log_odds = jnp.log(jnp.array([[3.0, 3.0], [1.0, 1.0], [9.0, 9.0]]))
    targets, distractors = jnp.array([[[1, 1], [0, 0], [0, 0]], [[0, 0], [1, 0], [1, 0]]], bool)
    rivals = jnp.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]], bool)
    expected = np.log([[(4 / 3) ** 1.2, (4 / 3) ** 0.2], [2**0.2, 1], [10**0.2, 1]])
    np.testing.assert_allclose(naming_loss(log_odds, targets, distractors, rivals), expected, atol=1e-5)
    extreme = jax.grad(lambda odds: naming_loss(odds, targets, distractors, rivals).sum())(log_odds * -500)
    assert np.isfinite(extreme).all()


def channel_with(length, **stats):
    channel = Predicates(3, 2, length)
    variables = channel.init(jax.random.key(0), jnp.zeros((1, 3)), False)
    return channel.bind(variables | {"stats": variables["stats"] | stats}, mutable=["stats"])


def test_one_word_is_the_most_telling_for_many_targets_and_the_likeliest_for_one():
    channel = channel_with(1, frequencies=jnp.array([0.5, 0.05, 0.5]))  # Bird, penguin and fish.
    log_odds = jnp.tile(jax.scipy.special.logit(jnp.array([[0.99], [0.9], [0.01]])), (1, 5))
    targets = jnp.array([[1, 1, 1, 1, 1], [1, 0, 0, 0, 0]], bool)
    assert channel(channel.support(log_odds, targets), False).word_lists == [[1], [0]]


def test_a_word_that_training_did_not_use_is_never_said():
    channel = channel_with(3, usage=jnp.array([1.0, 0.01, 0.9]))
    assert channel(jnp.log(jnp.array([[0.3, 0.99, 0.6]])), False).word_lists == [[2, 0]]


def test_a_word_takes_the_frequency_of_its_first_round_and_learns_its_rivals():
    channel, targets = channel_with(1), jnp.array([[1, 0, 0, 0], [0, 1, 1, 1]], bool)
    channel.remember(jnp.array([2, 0]), View(None, targets, ~targets), jnp.full(4, 0.25))
    np.testing.assert_allclose(channel.frequencies.value, [0.75, 0.5, 0.25], atol=1e-6)
    assert np.argwhere(channel.rivals(jnp.arange(3))).tolist() == [[0, 2], [2, 0]]


def test_features_of_any_scale_are_standardised_over_all_batches_and_a_constant_one_is_dropped():
    rows = np.random.default_rng(0).normal(size=(120, 4)) * [1, 1e4, 1e-4, 0] + [0, 1e6, 0, 0.1]
    layer, rows = Standardise(), np.sort(rows, axis=0).astype("f")
    variables = layer.init(jax.random.key(0), rows, False)
    for batch in np.split(rows, 3):
        _, variables = layer.apply(variables, batch, True, mutable=["stats"])
    result = layer.apply(variables, rows + np.array([0, 0, 0, 5], "f"), False)
    np.testing.assert_allclose([result.mean(axis=0), result.std(axis=0)], [[0] * 4, [1, 1, 1, 0]], atol=1e-3)
