import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ctd_jax.channels import Codebook
from ctd_jax.channels.masked import MaskedCodebook
from ctd_jax.functional import vocabulary
from ctd_jax.functional.pursuit import follow_strengths, pursue, worth_saying

pytestmark = pytest.mark.usefixtures("quick_compilation")
ATOMS, EVERY = jnp.diag(jnp.array([1.0, 2.0, 1.0])), jnp.ones(3, bool)
STATS = {"usage": np.zeros(3), "strengths": np.ones(3)}


def test_pursuit_says_a_word_as_often_as_the_latent_holds_it():
    latent = jnp.array([2.1, 2.0, 0.2])
    words, presences = pursue(latent, ATOMS, EVERY, 4, repeats=True)
    assert words.tolist() == [1, 0, 0, 2] and presences == pytest.approx([1, 2.1, 1.1, 0.2])
    assert worth_saying(presences, 0.5).tolist() == [True, True, True, False]
    assert pursue(latent, ATOMS, EVERY, 3, repeats=False)[0].tolist() == [1, 0, 2]
    assert pursue(latent, ATOMS, EVERY.at[1].set(False), 2, repeats=False)[0].tolist() == [0, 2]


def test_a_message_has_its_first_word_and_no_gap():
    assert worth_saying(jnp.array([0.1, 0.9, 0.4, 0.9]), 0.5).tolist() == [True, True, False, False]


def test_strengths_step_to_the_mean_length_along_each_word():
    latents, counts = jnp.array([[2.0, 9.0], [4.0, -9.0]]), jnp.array([[1.0, 0.0], [1.0, 0.0]])
    assert follow_strengths(jnp.ones(2), jnp.eye(2), latents, counts, jnp.full(2, 0.5)).tolist() == [3, 1]


def words(usage, live=(True, True, True)):
    return vocabulary.Vocabulary(jnp.array([[1.0, 0.0], [0.0, 1.0], [0.8, 0.6]]), jnp.array(usage), jnp.array(live))


def test_alike_words_merge_by_usage():
    merged = vocabulary.merge(words([0.3, 0.6, 0.1]), 0.75)
    assert merged.live.tolist() == [True, True, False] and merged.usage[0] == pytest.approx(0.4)
    assert merged.words[0] == pytest.approx([0.95, 0.15])
    assert vocabulary.merge(words([0.3, 0.6, 0.1]), 0.85).live.all()


def test_an_idle_word_retires_unless_it_is_the_last():
    assert vocabulary.retire(words([0.5, 0.41, 0.09]), 0.3).live.tolist() == [True, True, False]
    assert vocabulary.retire(words([0.5, 0.39, 0.11]), 0.3).live.all()
    assert vocabulary.retire(words([0.0, 0.0, 0.0], (False, True, False)), 0.3).live[1]


def test_a_word_wakes_only_for_a_latent_unlike_the_live_ones_and_within_the_cap():
    latents, two = jnp.array([[1.0, 0.1], [-0.8, 0.6]]), words([0.5, 0.5, 0.0], (True, True, False))
    grown = vocabulary.split(two, latents, 0.7)
    assert grown.live.all() and grown.words[2] == pytest.approx([-0.8, 0.6]) and grown.usage[2] == pytest.approx(1 / 3)
    assert not vocabulary.split(two, latents, 0.5).live[2]
    np.testing.assert_array_equal(vocabulary.split(words([0.3] * 3), latents, 0.7).words, two.words)


@pytest.mark.parametrize("training", [False, True])
def test_with_indices_the_receivers_meaning_depends_on_the_ids_alone(training):
    channel = Codebook(3, 3, length=2).configure(send_indices=True)
    latents = np.array([[1.0, 0.5, 0.0], [0.9, 0.1, -0.4]])
    params = {"words": np.eye(3), "embeddings": np.array([[0.0, 0, 2], [0, -3, 0], [1, 0, 0]])}
    turn = jax.jit(lambda variables: channel.apply(variables, latents, training))({"params": params, "stats": STATS})
    assert turn.word_lists == [[0, 1], [0, 1]]
    np.testing.assert_allclose(turn.meaning, [[0, -0.5, 0.5]] * 2, atol=1e-6)


def test_retired_words_are_never_said():
    channel = Codebook(3, 3, length=3).configure(adaptive_vocabulary=True)
    variables = {"params": {"words": np.eye(3)}, "stats": STATS | {"live": np.array([0.0, 1.0, 1.0])}}
    turn = jax.jit(lambda variables: channel.apply(variables, np.array([[3.0, 2.0, 1.0]]), False))(variables)
    assert turn.word_lists == [[1, 2]]


@pytest.mark.parametrize("restarts", ["dead", "C-CB"])
def test_a_masked_codebook_acts_as_one_of_just_its_live_words(restarts):
    small = Codebook(3, 4).configure(restarts=restarts)
    rng, key = np.random.default_rng(0), jax.random.key(0)
    words, latents = (
        rng.normal(size=(8, 4)).astype("f"),
        rng.normal(size=(1 if restarts == "C-CB" else 6, 4)).astype("f"),
    )
    usage = np.array([0.8, 0.2, 1e-4, 0, 0, 0, 0, 0], "f")

    def step(channel):
        message = channel.send(latents, 2, 1.0, True)
        losses = message.penalty, channel.imitation_loss(latents, message)
        channel.revise(latents, message, 0.0)
        return message.words, losses

    def played(channel, count, **stats):
        stats |= {"usage": usage[:count], "strengths": np.ones(count, "f")}
        variables = {"params": {"words": words[:count]}, "stats": stats}
        apply = jax.jit(lambda variables: channel.apply(variables, method=step, mutable=True, rngs={"channel": key}))
        said, after = jax.device_get(apply(variables))
        return said, after["params"]["words"][:3], after["stats"]["usage"][:3]

    masked = MaskedCodebook(8, 4).configure(restarts=restarts, adaptive_vocabulary=True)
    wanted, got = played(small, 3), played(masked, 8, live=(np.arange(8) < 3).astype("f"))
    jax.tree.map(lambda one, other: np.testing.assert_allclose(one, other, rtol=1e-4), got, wanted)
    assert not np.allclose(wanted[1][2], words[2] / np.linalg.norm(words[2]), atol=0.01)  # The idle word has moved.
