import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ctd_jax import functional as F
from ctd_jax.channels import Codebook

KEY = jax.random.key(0)


@pytest.mark.parametrize("batch", [(), (3,), (2, 3)])
def test_quantising_agrees_with_numpy_for_any_batch_axes(full_precision, batch):
    rng = np.random.default_rng(0)
    latents, words = rng.normal(size=(*batch, 4)).astype("f"), rng.normal(size=(6, 4)).astype("f")
    distances = ((latents[..., None, :] - words) ** 2).mean(axis=-1)
    said = F.quantise(jnp.array(latents), jnp.array(words), 2, dictionary=2.0, commitment=0.5)
    np.testing.assert_array_equal(said.ids, distances.argsort()[..., :2])
    np.testing.assert_allclose(said.vectors, words[said.ids], atol=1e-6)
    np.testing.assert_allclose(said.loss, 2.5 * np.sort(distances)[..., :2].mean(axis=-1), rtol=1e-5)


def test_the_vectors_train_the_latent_and_the_loss_trains_both():
    latent, words = jnp.array([0.5, 0.0]), jnp.array([[1.0, 0.0], [9.0, 9.0]])
    to_latent, to_words = jax.grad(lambda *both: F.quantise(*both).vectors.sum(), (0, 1))(latent, words)
    assert to_latent.tolist() == [1, 1] and not to_words.any()
    to_latent, to_words = jax.grad(lambda *both: F.quantise(*both).loss, (0, 1))(latent, words)
    assert to_latent.tolist() == [-0.125, 0] and to_words.tolist() == [[0.5, 0], [0, 0]]


def test_the_channel_says_what_the_functions_do():
    channel, latents = Codebook(5, 4).configure(beta2=3.0), jax.random.normal(KEY, (7, 4))
    variables = channel.init(KEY, latents, 2, 1.0, True, method="send")
    message = channel.apply(variables, latents, 2, 0.5, True, method="send")
    said = F.quantise(F.unit(latents), F.unit(variables["params"]["words"]), 2, commitment=3.0, blend=0.5)
    jax.tree.map(np.testing.assert_array_equal, (message.words, message.vectors, message.penalty), tuple(said))


@pytest.mark.parametrize("composite", [False, True])
def test_pooled_rounds_mark_what_fits_their_phrase_for_each_seed(composite):
    objects = np.random.default_rng(0).integers(3, size=(40, 3)) + np.array([0, 3, 6])
    sampler = F.sampler_of(objects, composite)
    draw = jax.jit(jax.vmap(lambda key: F.draw_pooled_rounds(key, sampler, F.RoundSpec(2, 0, 1, 5), 8, 0, (32, 16))))
    asked, (sender, receiver) = jax.device_get(draw(jax.random.split(KEY, 3)))
    for seed in range(3):
        fits = [
            np.array(
                [
                    [set(phrase) <= set(one) for one in objects[view.observations.objects[seed]]]
                    for phrase in np.array(sampler.phrases)[asked[seed]]
                ]
            )
            for view in (sender, receiver)
        ]
        assert (sender.targets[seed] <= fits[0]).all() and set(sender.targets[seed].sum(axis=1)) <= {1, 2}
        assert (receiver.targets[seed] == fits[1]).all() and (receiver.distractors[seed] == ~fits[1]).all()
    assert (asked[0] != asked[1]).any()


@pytest.mark.parametrize(
    ("objects", "cause"), [([[0.5, 1]], "ids from 0"), ([0, 1], "ids from 0"), ([[0, 1], [0, 2]], "no distractor")]
)
def test_a_sampler_that_cannot_be_played_is_refused(objects, cause):
    with pytest.raises(ValueError, match=cause):
        F.sampler_of(objects)


def test_it_imports_neither_flax_nor_a_config():
    script = "import sys, ctd_jax.functional; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "ctd_jax.functional.codebook" in loaded and not {"flax", "ml_collections", "ctd_jax.settings"} & set(loaded)
