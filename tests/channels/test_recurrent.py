import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ctd_jax.channels import CHANNELS, Message
from ctd_jax.channels.quantized import min_max_scale
from ctd_jax.channels.recurrent import diversity, stop_chances

pytestmark = pytest.mark.usefixtures("quick_compilation")
KEY = jax.random.key(0)


def channel(kind, num_words=4, **settings):
    return CHANNELS[kind](num_words, 6).configure(hidden=8, embedding=4, **settings)


def emit(channel, outputs, training):
    return jax.jit(lambda outputs: channel.init_with_output(KEY, outputs, training, method="emit")[0])(outputs)


def test_stop_chances():
    np.testing.assert_allclose(stop_chances(jnp.array([[0.5, 0.2, 0.1], [0, 1, 1]])), [[0.5, 0.1, 0.4], [0, 1, 0]])


def test_quantized_words_are_bit_patterns_and_reach_all_zeros_and_all_ones():
    outputs = jnp.array([[-0.5, -0.2, -0.9], [0.5, 0.2, 0.9], [4.0, -2.0, 3.0], [0.3, -0.1, -0.2]])
    assert emit(channel("quantized", num_words=5), outputs, False).word.tolist() == [0, 7, 5, 1]
    np.testing.assert_allclose(min_max_scale(outputs[2]), [1, 0, 5 / 6], rtol=1e-6)


def test_quantized_rounding_has_an_identity_gradient():
    gradient = jax.grad(lambda x: emit(channel("quantized"), x, True).vector.sum())(jnp.array([[0.3, -0.4]]))
    assert gradient.tolist() == [[1, 1]]


@pytest.mark.parametrize("kind", ["gumbel", "reinforce"])
def test_training_samples_and_scoring_takes_the_argmax(kind):
    chances = np.array([0.1, 0.2, 0.6, 0.1])
    logits = jnp.log(jnp.tile(chances, (4000, 1)))
    np.testing.assert_allclose(np.bincount(emit(channel(kind), logits, True).word) / 4000, chances, atol=0.025)
    assert emit(channel(kind), logits, False).vector.tolist() == [[0, 0, 1, 0]] * 4000


@pytest.mark.parametrize(("changes", "next_baseline"), [({}, 2.1), ({"baseline_decay": 1.0}, (2 * 100 + 3) / 101)])
def test_reinforce_weighs_log_probability_by_loss_above_the_running_mean(changes, next_baseline):
    message = Message(None, None, None, jnp.array([-0.1, -0.1]), log_prob=jnp.array([-1.0, -2.0]))
    variables = {"stats": {"baseline": jnp.array(2.0), "batches": jnp.array(100.0)}, "params": {"start": jnp.zeros(4)}}
    loss, changed = channel("reinforce", **changes).apply(
        variables, message, jnp.array([1.0, 5.0]), True, method="loss", mutable="stats"
    )
    np.testing.assert_allclose(loss, [0.9, -6.1], rtol=1e-6)
    assert changed["stats"]["baseline"] == pytest.approx(next_baseline)


@pytest.mark.parametrize(
    "kind",
    ["gumbel", pytest.param("quantized", marks=pytest.mark.slow), pytest.param("reinforce", marks=pytest.mark.slow)],
)
def test_the_end_token_is_stripped_and_nothing_after_it_is_read(kind):
    ending = channel(kind, end_token=True).clone(length=4)

    @jax.jit
    def talk():
        latents = jax.random.normal(KEY, (200, 6))
        variables = ending.init(KEY, latents, False)
        variables["params"] = jax.tree.map(lambda leaf: 6 * leaf, variables["params"])
        turn = ending.apply(variables, latents, False)
        return turn.message, turn.reading

    message, reading = jax.device_get(talk())
    lengths = message.mask.sum(axis=1)
    assert len(set(lengths.tolist())) > 1 and message.words[message.mask].max() < 4
    np.testing.assert_array_equal(reading.weights.T, np.eye(4)[np.minimum(lengths, 3)])


def test_the_continuous_start_fades_out_and_never_reaches_scoring():
    quantized, latents = channel("quantized").clone(length=2), np.random.default_rng(0).normal(size=(3, 6)).astype("f")

    @jax.jit
    def talk(blend):
        scheduled = quantized.scheduled(blend)
        scored, variables = scheduled.init_with_output(KEY, latents, False)
        return scheduled.apply(variables, latents, True).reading, scored.reading

    for blend in (0.0, 0.25, 1.0):
        trained, scored = jax.device_get(talk(blend))
        assert trained.weights.T.tolist() == [[blend, 1 - blend]] * 3 and scored.weights.tolist() == [[1, 1, 1]]
        np.testing.assert_allclose(trained.meanings, [scored.meanings[0], latents], atol=1e-5)


def test_diversity_is_the_entropy_of_a_batchs_words_however_sure_each_is():
    sure, alike = jnp.eye(4)[:, None], jnp.eye(4)[jnp.array([0, 0, 1, 1])][:, None]
    assert [diversity(own) for own in (sure, alike, jnp.hstack([sure, alike]))] == pytest.approx(np.log([4, 2, 8**0.5]))
