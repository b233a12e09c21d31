import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from ctd_jax.agents.gru import GruReinforce
from ctd_jax.channels import CHANNELS, Message

pytestmark = pytest.mark.usefixtures("quick_compilation")
KEY = jax.random.key(0)
WORDS = np.tile([0, 1, 2], (4000, 1))


def channel(kind, **settings):
    made = GruReinforce if (kind, settings.get("network")) == ("reinforce", "gru") else CHANNELS[kind]
    sizes = {} if kind == "codebook" else {"hidden": 16, "embedding": 8}
    return made(4, 6).configure(**sizes, **settings)


def transmitted(own, ended=False):
    """Returns what arrives of `WORDS`, and its words spelled anew."""

    def talk(own):
        arrived = own.transmit(own.spell(jnp.asarray(WORDS), ended))
        return arrived, own.spell(arrived.words, False)

    return jax.device_get(jax.jit(lambda: own.init_with_output(KEY, method=talk)[0])())


@pytest.mark.parametrize("kind", ["codebook", "gumbel", "quantized"])
def test_noise_replaces_its_share_of_the_words_by_any_other(kind):
    arrived, spelled = transmitted(channel(kind, noise=0.3))
    np.testing.assert_allclose(np.bincount(arrived.words[:, 1]) / 4000, [0.1, 0.7, 0.1, 0.1], atol=0.02)
    assert (arrived.words == WORDS).all(axis=1).mean() == pytest.approx(0.7**3, abs=0.02)
    np.testing.assert_array_equal(arrived.vectors, spelled.vectors)


def test_dropped_words_close_up_and_the_end_token_follows_what_is_left():
    arrived, _ = transmitted(channel("gumbel", drop=0.25, end_token=True), ended=True)
    lengths = arrived.mask.sum(axis=1)
    np.testing.assert_allclose(np.bincount(lengths) / 4000, np.array([1, 9, 27, 27]) / 64, atol=0.02)
    np.testing.assert_array_equal(arrived.ends, np.eye(4)[lengths])
    np.testing.assert_array_equal(arrived.vectors.sum(axis=-1), np.arange(4) <= lengths[:, None])
    assert {tuple(row[:2]) for row in arrived.words[lengths == 2].tolist()} == {(0, 1), (0, 2), (1, 2)}


@pytest.mark.parametrize("kind", ["gumbel", "quantized", "reinforce"])
def test_when_every_word_is_dropped_not_even_the_length_arrives(kind):
    full, ended = (transmitted(channel(kind, drop=1.0, end_token=True), ended)[0] for ended in (False, True))
    assert full.ends[:, 0].all() and ended.ends[:, 0].all()
    np.testing.assert_array_equal(full.vectors[:, 0], ended.vectors[:, 0])


def test_a_shuffled_message_takes_any_order_before_its_end_token():
    arrived, _ = transmitted(channel("reinforce", shuffle=0.6, end_token=True), ended=True)
    orders, counts = np.unique(arrived.words[:, :3], axis=0, return_counts=True)
    np.testing.assert_allclose(counts / 4000, [0.5] + [0.1] * 5, atol=0.02)
    assert (np.sort(orders) == [0, 1, 2]).all() and arrived.ends[:, 3].all()


def test_a_length_cost_is_paid_for_each_expected_word_and_reinforce_learns_from_it():
    ends, zeros = jnp.array([[0.5, 0.5, 1.0], [0.0, 0.0, 0.0]]), jnp.zeros(2)
    message = Message(None, None, None, zeros, ends)
    variables = {"stats": {"baseline": jnp.zeros(()), "batches": jnp.zeros(())}, "params": {"start": jnp.zeros(8)}}
    for kind, log_prob, expected in (("gumbel", None, [0.075, 0.3]), ("reinforce", zeros - 2, [-2.15, -2.6])):
        own, sent = channel(kind, end_token=True, length_cost=0.1), message._replace(log_prob=log_prob)
        loss, _ = own.apply(variables, sent, zeros + 1, True, method="loss", mutable="stats")
        np.testing.assert_allclose(loss, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("codebook", {}),
        ("gumbel", {"network": "transformer", "end_token": True}),
        ("quantized", {"network": "gru", "end_token": True}),
        ("reinforce", {"network": "gru"}),
    ],
)
@pytest.mark.slow
def test_imitation_makes_a_sender_say_the_given_messages(kind, keys):
    own, words = channel(kind, **keys), np.array([[0, 1], [3, 2], [1, 3], [2, 0]])
    length, adam = 2 + own.can_end, optax.adam(0.02)

    @jax.jit
    def learn(latents):
        variables = own.init(KEY, latents, length, 1.0, False, method="send")
        message = own.apply(variables, jnp.asarray(words), own.can_end, method="spell")

        def apply(both, *arguments, method):
            return own.apply(variables | {"params": both[0]}, both[1], *arguments, method=method)

        def step(carry, _):
            gradient = jax.grad(lambda both: apply(both, message, method="imitation_loss").mean())(carry[0])
            updates, moments = adam.update(gradient, carry[1])
            return (optax.apply_updates(carry[0], updates), moments), None

        start = variables["params"], latents
        return apply(jax.lax.scan(step, (start, adam.init(start)), length=200)[0][0], length, 1.0, False, method="send")

    said = learn(jax.random.normal(KEY, (4, 6)))
    order = np.sort if kind == "codebook" else np.asarray
    assert order(said.words[:, :2]).tolist() == order(words).tolist() and said.mask.sum() == 8


@pytest.mark.parametrize("network", ["gru", "transformer"])
def test_a_reader_sees_order_and_no_later_place(network):
    own, words = channel("gumbel", network=network, end_token=True), jnp.array([[0, 1, 2], [0, 1, 3], [1, 0, 2]])
    read = jax.jit(lambda: own.init_with_output(KEY, method=lambda own: own.read(own.spell(words, False)))[0])
    meanings = np.asarray(read().meanings)
    np.testing.assert_allclose(meanings[:2, 0], meanings[:2, 1], atol=1e-6)
    assert min(np.abs(meanings[2, 0] - meanings[2, other]).max() for other in (1, 2)) > 1e-3
