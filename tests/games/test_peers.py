import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ctd_jax
from ctd_jax.channels.recurrent import diversity
from ctd_jax.config.loading import changed
from ctd_jax.config.systems import system_of
from ctd_jax.functional.rounds import View
from ctd_jax.zoo.li_bowling.game import draw_different
from helpers import settings

KEY = jax.random.key(0)


def experiment(name, **changes):
    return system_of("values").experiment(settings(name, {key.replace("__", "."): own for key, own in changes.items()}))


def test_the_world_holds_out_its_share_and_training_never_shows_it():
    made = experiment("values", data__values="10, 5,4", data__held_out=0.3)
    phrases = {split: set(map(tuple, own.tolist())) for split, own in made.world.phrases.items()}
    assert [len(own) for own in phrases.values()] == [140, 30, 30] and len(set.union(*phrases.values())) == 200
    sampler = made.composite.samplers["train"]
    assert set(map(tuple, sampler.objects[sampler.visible].tolist())) == phrases["train"]
    assert made.world.names(made.world.objects[-1]) == ["a1=9", "a2=4", "a3=3"]


@pytest.mark.parametrize("pooled", [False, True])
def test_training_draws_phrases_by_the_power_law_and_scoring_evenly(pooled):
    trainer = experiment("values:zipf", data__values="4", game__distractors=2, training__pooled=pooled).composite
    sampler = jax.device_put(trainer.samplers["train"])
    drawn = jax.jit(jax.vmap(lambda key: trainer.learner.draw(key, sampler)[0]))(jax.random.split(KEY, 20))
    np.testing.assert_allclose(np.bincount(drawn.ravel()) / drawn.size, np.array([12, 6, 4, 3]) / 25, atol=0.015)
    assert np.bincount(trainer.scored_rounds[0].phrases[:, 0]).tolist() == [75] * 4


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("values", {"data__values": "8x4"}, "as in 8,4"),
        ("values", {"data__values": "8,1"}, "at least 2"),
        ("values", {"data__values": "3000"}, "the limits are 64 and 2,000"),
        ("values", {"channel__network": "transformer", "channel__hidden": 30}, "a multiple of 4"),
        ("values:li-bowling", {"channel__noise": 0.1}, "channel.noise cannot change"),
        ("values:li-bowling", {"data__values": "2,2"}, "at most 3 game.distractors"),
        ("values:li-bowling", {"regimes": "D"}, "needs regimes=C/D"),
        ("mnist", {"game__kind": "attributes"}, "needs objects that are one-hot vectors"),
    ],
)
def test_what_cannot_be_played_is_refused(name, changes, cause):
    with pytest.raises(ctd_jax.UserError, match=cause):
        experiment(name, **changes)


def test_rebuilding_is_cross_entropy_by_attribute_and_needs_every_one_right():
    keys = {"agents__similarity": "dot", "agents__logit_scale": 1.0, "agents__latent": 5}
    game = experiment("values", data__values="3,2", game__kind="attributes", **keys).game
    variables = {"params": {"decoder": {"kernel": jnp.eye(5), "bias": jnp.zeros(5)}}}
    meanings = jnp.log(jnp.array([[[0.5, 0.25, 0.25, 0.8, 0.2]] * 2]))
    inputs, view = jnp.array([[1.0, 0, 0, 1, 0], [1, 0, 0, 0, 1]]), View(None, jnp.eye(2, dtype=bool), None)
    scores, losses = game.apply(variables, meanings, inputs, view, True, method="judge")
    np.testing.assert_allclose(np.exp(scores[0, 0]), [0.4, 0.1], rtol=1e-3)
    np.testing.assert_allclose(losses[0], -np.log([0.4, 0.1]) / 2, rtol=1e-5)
    assert game.apply(variables, meanings, inputs, view, method="marks")["rebuilt"].tolist() == [[True, False]]


def test_li_and_bowlings_candidates_all_differ_and_any_may_meet():
    sampler = jax.device_put(experiment("values:li-bowling", data__values="4,2").composite.samplers["train"])
    rounds = jax.jit(draw_different, static_argnums=(2, 3))(KEY, sampler, 4000, 4)[1]
    candidates = np.asarray(rounds.receiver.observations.objects).reshape(5, -1)
    assert (np.diff(np.sort(candidates, axis=0), axis=0) > 0).all() and (
        candidates[0] == rounds.sender.observations.objects
    ).all()
    np.testing.assert_allclose(np.bincount(((candidates[1:] - candidates[0]) % 8).ravel())[1:] / 4000, 4 / 7, atol=0.03)


@pytest.mark.usefixtures("full_precision")
def test_li_and_bowlings_step_is_that_of_pytorchs_own_lstm_and_of_the_reference(monkeypatch):
    torch = pytest.importorskip("torch")
    trainer = experiment("values:li-bowling").composite
    game, (stimuli, sampler) = trainer.learner.game, jax.device_put(trainer.data)
    rounds, draws = jax.jit(trainer.learner.draw)(KEY, sampler)[1], np.random.default_rng(0).random((3, 100), "f")
    rng = np.random.default_rng(1)
    params = jax.tree.map(lambda own: rng.normal(0, 0.2, own.shape).astype("f"), trainer.variable_shapes["params"])
    candidates = torch.tensor(np.asarray(rounds.receiver.observations.objects).reshape(5, -1).T).long()

    def ours(params):
        outcome = game.apply({"params": params}, stimuli, rounds, 2, 1.0, True, rngs={"channel": KEY})
        return outcome.channel_loss.mean(), outcome

    with monkeypatch.context() as patch:
        patch.setattr(type(game), "_draws", lambda *_: jnp.asarray(draws))
        (loss, outcome), gradients = jax.jit(jax.value_and_grad(ours, has_aux=True))(params)
    reference = pytest.importorskip("reference_li_bowling").Agents((8, 4), 8, 100, 0.1)
    own = {f"{agent}.{name}": torch.tensor(leaf) for agent in params for name, leaf in params[agent].items()}
    reference.load_state_dict(own, strict=False)
    (theirs := reference(candidates, torch.tensor(draws))[0]).backward()
    for name, parameter in reference.named_parameters():
        np.testing.assert_allclose(gradients[name.split(".")[0]][name.split(".")[1]], parameter.grad, atol=2e-5)

    def lstm(agent, inputs, hidden):
        weights, network = own[f"{agent}.inputs"], torch.nn.LSTM(8, 100)
        network.load_state_dict(
            dict(zip(network.state_dict(), (weights[:8].T, own[f"{agent}.recurrent"].T, *weights[8:]), strict=True))
        )
        return network(inputs, (hidden[None], torch.zeros(1, 100, 100)))[0]

    objects, words = reference.objects[candidates], torch.tensor(np.asarray(outcome.message.words).T).long()
    said, first = torch.eye(8)[words], objects[:, 0] @ own["sender.first"][:-1] + own["sender.first"][-1]
    states = lstm("sender", torch.stack([0 * said[0], said[0]]), first)
    speaker = torch.distributions.Categorical(logits=states @ own["sender.outputs"] + own["sender.bias"])
    meanings = lstm("receiver", said, 0 * first)[-1] @ own["receiver.meaning"][:-1] + own["receiver.meaning"][-1]
    listener = torch.distributions.Categorical(
        logits=torch.einsum("rw,wc,rnc->rn", meanings, own["receiver.embedding"], objects)
    )
    reward = 1 - torch.tensor(np.asarray(outcome.task_loss))
    plain = (
        reward * (speaker.log_prob(words).sum(0) + listener.logits[:, 0])
        + 0.1 * speaker.entropy().sum(0)
        + 0.05 * listener.entropy()
    )
    assert [theirs.item(), -plain.mean().item()] == pytest.approx([loss.item()] * 2, abs=1e-5) and 0 < reward.mean() < 1


def test_reinforce_brings_its_recipe_to_the_fast_one_but_not_over_a_users_keys():
    reinforce = {"channel.kind": "reinforce"}
    own = settings("thing", reinforce | {"compose.steps": 200})
    assert (own.channel.network, own.decompose.steps, own.compose.steps) == ("gru", 1500, 200)
    later = changed(settings("thing", {"decompose.steps": 70}), reinforce)
    assert (later.channel.diversity_bonus, later.decompose.steps) == (2, 70)
    assert [settings(name, reinforce).channel.network for name in ("thing:paper", "mnist")] == ["lstm", "gru"]


def test_diversity_is_the_entropy_of_a_batchs_words_however_sure_each_is():
    sure, alike = jnp.eye(4)[:, None], jnp.eye(4)[jnp.array([0, 0, 1, 1])][:, None]
    assert [diversity(own) for own in (sure, alike, jnp.hstack([sure, alike]))] == pytest.approx(np.log([4, 2, 8**0.5]))
