import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ctd_jax.channels import Codebook
from ctd_jax.functional import codebook_loss, nearest_words, restarts

pytestmark = pytest.mark.usefixtures("quick_compilation")
WORDS = jnp.array([[0.0, 0.0], [1.0, 0.0], [0.0, 3.0]])
LATENTS = jnp.array([[0.8, 0.4]])


def apply(method, *arguments, words=WORDS, usage=(0.4, 0.4, 0.2), **settings):
    channel = Codebook(3, 2).configure(**{"distance": "l2", **settings})
    variables = {"params": {"words": words}, "stats": {"usage": np.array(usage), "strengths": np.ones(3)}}

    @jax.jit
    def call(variables):
        return channel.apply(variables, *arguments, method=method, mutable=method == "revise", rngs=jax.random.key(0))

    return call(variables)


def revised(latents, progress=0.0, **options):
    message = apply("send", latents, 1, 1.0, True, **options)
    variables = apply("revise", latents, message, progress, **options)[1]
    return np.array(variables["params"]["words"]), np.array(variables["stats"]["usage"])


def test_words_come_closest_first():
    assert nearest_words(LATENTS[0], WORDS, 3).tolist() == [1, 0, 2]


def test_cosine_ignores_length_and_l2_does_not():
    words, latents = jnp.array([[9.0, 9.0], [1.0, 0.0], [0.0, -1.0]]), jnp.array([[1.0, 1.0]])
    picks = [apply("send", latents, 1, 1.0, False, words=words, distance=d).words.item() for d in ("cosine", "l2")]
    assert picks == [0, 1]


def test_equation_1_by_hand():
    # The words sent are 1 and 0, so z - w is (-0.2, 0.4) and (0.8, 0.4), whose squares average 0.25.
    def loss(latents, words):
        return apply("send", latents, 2, 1.0, True, words=words, beta1=3.0, beta2=0.5).penalty[0]

    value, (to_latents, to_words) = jax.value_and_grad(loss, (0, 1))(LATENTS, WORDS)
    assert value == pytest.approx(3 * (0.25 + 0.5 * 0.25))
    np.testing.assert_allclose(to_latents, 3 * 0.5 * np.array([[0.3, 0.4]]), rtol=1e-6)
    np.testing.assert_allclose(to_words, 3 * np.array([[-0.4, -0.2], [0.1, -0.2], [0, 0]]), rtol=1e-6)


def test_each_term_of_equation_1_moves_one_side():
    to_latent, to_words = jax.grad(codebook_loss, (0, 1))(LATENTS[0], WORDS, 1.0, 0.0)
    assert not to_latent.any() and to_words.any()


def test_straight_through_sends_words_and_returns_each_ones_gradient_to_the_latent():
    vectors, pullback = jax.vjp(lambda z, w: apply("send", z, 2, 1.0, True, words=w).vectors, LATENTS, WORDS)
    np.testing.assert_allclose(vectors, [[[1, 0], [0, 0]]], atol=1e-7)
    to_latents, to_words = pullback(jnp.array([[[1.0, 2.0], [10.0, 20.0]]]))
    assert to_latents.tolist() == [[11, 22]] and not to_words.any()


def test_the_continuous_start_blends_in_training_only():
    np.testing.assert_allclose(apply("send", LATENTS, 1, 0.5, True).vectors, [[[0.9, 0.2]]], rtol=1e-6)
    assert apply("send", LATENTS, 1, 0.5, False).vectors.tolist() == [[[1, 0]]]


def test_p_cb_counts_usage_by_equation_9_and_moves_no_word():
    words, usage = revised(LATENTS, restarts="P-CB", usage=(0.5, 0.5, 0.0), usage_decay=0.9)
    np.testing.assert_array_equal(words, WORDS)
    np.testing.assert_allclose(usage, [0.45, 0.55, 0], rtol=1e-6)


def test_c_cb_follows_equations_10_and_11():
    words, _ = revised(LATENTS, restarts="C-CB", usage=(1 / 2970, 0.5, 0.0), usage_decay=0.99)
    alpha = np.array([[np.exp(-1.001)], [0], [np.exp(-0.001)]])
    np.testing.assert_allclose(words, WORDS * (1 - alpha) + LATENTS * alpha, atol=1e-5)


def test_each_word_draws_its_own_anchor_by_distance():
    latents = jnp.array([[0.0], [1.0]])
    moved = jax.jit(restarts.pull_to_anchors)(jax.random.key(0), jnp.zeros((4000, 1)), jnp.zeros(4000), latents, 0.99)
    assert np.mean(moved > 0.5) == pytest.approx(np.exp(-1) / (1 + np.exp(-1)), abs=0.025)


def test_only_a_dead_word_restarts_and_at_the_farthest_latent():
    latents = jnp.array([[0.1, 0.0], [1.1, 0.0], [5.0, -5.0]])
    words, usage = revised(latents, usage=(0.5, 0.49, 0.01))
    assert words.tolist() == [[0, 0], [1, 0], [5, -5]] and usage[2] == pytest.approx(1 / 3)
    np.testing.assert_array_equal(revised(latents)[0], WORDS)
    np.testing.assert_array_equal(revised(latents, progress=0.9, usage=(0.5, 0.49, 0.01))[0], WORDS)


def test_ema_is_moving_sums_over_moving_counts_and_replaces_the_gradient():
    latents = jnp.array([[0.8, 0.4], [1.4, 0.0]])
    words, _ = revised(latents, ema=True, restarts="P-CB", usage_decay=0.5)
    expected = (0.5 * 0.4 * np.array([1, 0]) + 0.5 * np.array([1.1, 0.2])) / (0.5 * 0.4 + 0.5)
    np.testing.assert_allclose(words, [[0, 0], expected, [0, 3]], rtol=1e-6)
    assert not jax.grad(lambda w: apply("send", latents, 1, 1.0, True, words=w, ema=True).penalty.sum())(WORDS).any()


def test_ema_does_not_undo_a_restart():
    words, usage = revised(jnp.array([[0.1, 0.0], [5.0, -5.0]]), ema=True, usage=(0.5, 0.49, 0.01))
    again, _ = revised(jnp.array([[5.0, -5.0]]), words=jnp.array(words), usage=usage, ema=True)
    np.testing.assert_allclose(again[2], [5, -5], rtol=1e-6)
