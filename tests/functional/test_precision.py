"""Half precision, vectors far from the origin, and masks that mark nothing."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ctd_jax import functional as F
from ctd_jax.channels import Codebook
from ctd_jax.functional import vocabulary
from ctd_jax.functional.pursuit import follow_strengths
from helpers import FAULTS

pytestmark = pytest.mark.usefixtures("quick_compilation")
HALVES = [jnp.bfloat16, pytest.param(jnp.float16, marks=pytest.mark.slow)]
# Each type, with an offset that strains it.
COARSE = [
    pytest.param(jnp.bfloat16, 3, marks=pytest.mark.slow),
    pytest.param(jnp.float16, 100, marks=pytest.mark.slow),
    (jnp.float32, 1000),
]


def around(offset, rows, dtype):
    return jnp.asarray(offset + np.random.default_rng(rows).normal(size=(rows, 16)), dtype)


def distances(latents, words):
    return ((np.asarray(latents, float)[:, None] - np.asarray(words, float)) ** 2).sum(axis=-1)


@pytest.mark.parametrize("dtype", HALVES)
def test_half_precision_picks_the_nearest_words_and_sends_just_those(dtype):
    given = np.load(FAULTS / "codebook-bfloat16.npz")
    latents, words = jnp.asarray(given["latents"], dtype), jnp.asarray(given["words"], dtype)
    said = F.quantise(latents, words)
    assert said.ids[:, 0].tolist() == given["ids"].tolist()
    assert said.vectors.dtype == dtype and (said.vectors == words[said.ids]).all()
    np.testing.assert_allclose(said.loss, 1.25 * distances(latents, words).min(axis=1) / 16, rtol=1e-5)


@pytest.mark.parametrize(("dtype", "offset"), COARSE)
def test_words_are_right_far_from_the_origin_and_from_unused_words(dtype, offset):
    latents, used = around(offset, 200, dtype), around(offset, 64, dtype)
    words = jnp.vstack([used, around(0, 60, dtype)])
    assert (F.quantise(latents, words, 3).ids == distances(latents, words).argsort(kind="stable")[:, :3]).all()
    first = jax.vmap(lambda latent: F.pursue(latent, words, jnp.arange(124) < 64, 2, True)[0][0])(latents)
    np.testing.assert_array_equal(first, distances(latents, words).argmin(axis=1))


@pytest.mark.parametrize("distance", ["cosine", "l2"])
@pytest.mark.parametrize(("dtype", "offset"), COARSE)
def test_the_channel_picks_the_nearest_words_too(distance, dtype, offset):
    latents, words = around(offset, 50, dtype), around(offset, 20, dtype)
    channel = Codebook(20, 16).configure(distance=distance)
    variables = {"params": {"words": words}, "stats": {"usage": np.zeros(20), "strengths": np.ones(20)}}
    said = jax.jit(channel.apply, static_argnums=2)(variables, latents, False).message.words[:, 0]
    both = [np.asarray(vectors, float) for vectors in (latents, words)]
    if distance == "cosine":
        both = [vectors / np.linalg.norm(vectors, axis=1, keepdims=True) for vectors in both]
    np.testing.assert_array_equal(said, distances(*both).argmin(axis=1))


@pytest.mark.parametrize(("dtype", "offset"), [*COARSE, (jnp.float32, 10_000)])
def test_a_dead_word_restarts_at_the_farthest_latent(dtype, offset):
    latents, words = around(offset, 200, dtype), around(offset, 64, dtype).at[5].set(0)
    moved, _ = F.restart_dead_word(words, jnp.full(64, 1 / 63, dtype).at[5].set(0), latents, 0.3)
    assert moved.dtype == dtype and (moved[5] == latents[distances(latents, words).min(axis=1).argmax()]).all()


@pytest.mark.parametrize("dtype", HALVES)
def test_updates_in_half_precision_keep_their_type_and_leave_an_unused_word_alone(dtype):
    words, latents = jnp.array([[0.0], [9.0]], dtype), jnp.array([[4.0]], dtype)
    usage = jnp.array([1.0, 0.0], dtype)
    followed = F.follow_latents(words, usage, latents, usage[None], 0.75)
    pulled = F.pull_to_anchors(jax.random.key(0), words, usage, latents, 0.99)
    assert followed.dtype == pulled.dtype == dtype and followed.tolist() == [[1], [9]]
    np.testing.assert_allclose(pulled.astype(float), [[0], [4.005]], atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", HALVES)
def test_words_merge_and_split_by_their_true_cosine(dtype):
    pair = jnp.array([[512.0, 0.0], [512.0, 16.0]], dtype)  # Their cosine is 0.99951.
    both = vocabulary.Vocabulary(pair, jnp.full(2, 0.5, dtype), jnp.array([True, True]))
    assert vocabulary.merge(both, 0.9996).live.all()
    merged = vocabulary.merge(both, 0.9994)
    assert merged.live.tolist() == [True, False] and merged.words[0].tolist() == [512, 8]
    lone = both._replace(live=merged.live)
    assert [vocabulary.split(lone, pair[1:], cosine).live.all() for cosine in (0.9994, 0.9996)] == [False, True]


@pytest.mark.parametrize("dtype", HALVES)
def test_lengths_and_means_neither_overflow_nor_lose_count(dtype):
    assert F.unit(jnp.array([[0, 0], [0, -512]], dtype)).tolist() == [[0, 0], [0, -1]]
    values, everywhere = jnp.full(1001, 200, dtype), jnp.ones(1001, bool)
    assert F.mean_where(values, everywhere) == 200 == F.masked_mean(everywhere[None], values[:, None]).item()


@pytest.mark.slow
def test_a_message_that_is_all_masked_has_no_loss_and_no_gradient():
    given = np.load(FAULTS / "codebook-empty-mask.npz")
    ids, latents, words, mask = (jnp.asarray(given[name]) for name in ("ids", "latents", "words", "mask"))
    losses, pullback = jax.vjp(lambda *both: F.quantise_as(ids, *both, mask).loss, latents, words)
    error = latents[0] - words[3]
    np.testing.assert_allclose(losses, [1.25 * np.mean(error**2), 0], rtol=1e-6)
    to_latents, to_words = pullback(jnp.ones(2))
    np.testing.assert_allclose(to_latents, [error / 6, np.zeros(3)], rtol=1e-6)
    np.testing.assert_allclose(to_words, [*np.zeros((3, 3)), -2 * error / 3], rtol=1e-6)


@pytest.mark.parametrize("dtype", [jnp.float32, *HALVES])
@pytest.mark.parametrize("padding", [0, -np.inf, np.nan])
def test_a_loss_ignores_what_its_masks_leave_out(dtype, padding):
    scores = jnp.array([[0, 0, padding]] * 4, dtype)
    targets = jnp.array([[1, 0, 0], [1, 0, 0], [0, 0, 0], [0, 0, 0]], bool)
    distractors = jnp.array([[0, 1, 0], [0, 0, 0], [0, 1, 0], [0, 0, 0]], bool)
    for loss, in_bits, slopes in [
        (F.referential_loss, [1, 0, 0, 0], [-0.5, 0, 0, 0]),
        (F.labelling_loss, [1, 0.5, 0.5, 0], [-0.25, -0.25, 0, 0]),
        (lambda scores, targets, _: F.reconstruction_loss(scores, targets), [0, 0, 0, 0], [-1, -1, 0, 0]),
    ]:
        values, pullback = jax.vjp(lambda scores, loss=loss: loss(scores, targets, distractors), scores)
        gradient = np.asarray(pullback(jnp.ones(4))[0], float)
        np.testing.assert_allclose(values / np.log(2), in_bits, atol=1e-6)
        assert gradient[:, 0].tolist() == slopes and not gradient[:, 2].any() and not gradient[3].any()


@pytest.mark.slow
def test_messages_without_words_move_no_strength_and_no_word():
    counts = jnp.array([[1.0, 0.0], [0.0, 0.0]])
    assert follow_strengths(jnp.ones(2), jnp.eye(2), 3 * jnp.eye(2), counts, jnp.full(2, 0.5)).tolist() == [2, 1]
    channel, latents = Codebook(4, 16).configure(ema=True, restarts="P-CB"), around(0, 3, jnp.float32)
    message, variables = channel.init_with_output(jax.random.key(0), latents, 2, 1.0, True, method="send")
    silence = message._replace(mask=~message.mask)
    after = channel.apply(variables, latents, silence, 0.0, method="revise", mutable=True)[1]
    np.testing.assert_allclose(after["params"]["words"], F.unit(variables["params"]["words"]))
    assert after["stats"]["strengths"].tolist() == [1] * 4 and not after["stats"]["usage"].any()


def test_a_loss_keeps_its_digits_from_the_smallest_to_the_largest():
    logits, target = np.linspace(-60, 60, 481, dtype="f"), np.array([True])
    losses, slopes = jax.vmap(jax.value_and_grad(lambda x: 2 * F.labelling_loss(-x[None], target, ~target)))(logits)
    np.testing.assert_allclose(losses, np.logaddexp(0, logits.astype(float)), rtol=3e-6)
    np.testing.assert_allclose(slopes, 1 / (1 + np.exp(-logits.astype(float))), rtol=3e-6)
