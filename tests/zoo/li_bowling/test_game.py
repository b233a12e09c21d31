import jax
import numpy as np
import pytest

import ctd_jax
from ctd_jax.training import binding
from ctd_jax.zoo.li_bowling.game import DifferentCandidates
from helpers import experiment, plans

pytestmark = pytest.mark.usefixtures("quick_compilation")
KEY = jax.random.key(0)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"channel.noise": 0.1}, "channel.noise cannot change"),
        ({"data.values": "2,2"}, "at most 3 game.distractors"),
        ({"regimes": "D"}, "needs regimes=C/D"),
    ],
)
def test_what_cannot_be_played_is_refused(changes, cause):
    with pytest.raises(ctd_jax.UserError, match=cause):
        experiment("values:li-bowling", changes)


def test_the_candidates_all_differ_and_any_may_meet():
    sampler = experiment("values:li-bowling", {"data.values": "4,2"}).scored_task("composite").samplers["train"]
    rounds = jax.jit(DifferentCandidates(4000, 4))(KEY, sampler)
    candidates = np.asarray(rounds.receiver.observations.objects).reshape(5, -1)
    assert (np.diff(np.sort(candidates, axis=0), axis=0) > 0).all() and (
        candidates[0] == rounds.sender.observations.objects
    ).all()
    np.testing.assert_allclose(np.bincount(((candidates[1:] - candidates[0]) % 8).ravel())[1:] / 4000, 4 / 7, atol=0.03)


@pytest.mark.usefixtures("full_precision")
def test_a_step_is_that_of_pytorchs_own_lstm_and_of_the_reference():
    torch = pytest.importorskip("torch")
    (plan,) = plans("values:li-bowling").values()
    game, agents, rng = plan.trainer.game, plan.trainer.agents, np.random.default_rng(1)
    batch, draws = (
        jax.jit(game.sample)(jax.random.key(1), plan.trainer.data),
        np.asarray(jax.random.uniform(KEY, (3, 100))),
    )
    shapes = binding.join(agents, plan.trainer.shapes)["params"]
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.2, leaf.shape).astype("f"), shapes)
    candidates = torch.tensor(np.asarray(batch.receiver.observations.objects).reshape(5, -1).T).long()

    def ours(params):
        outcome, _ = binding.apply(
            lambda bound, _: binding.play(game, bound, batch, KEY, True), agents, {"params": params}, KEY
        )
        return outcome.channel_loss.mean(), outcome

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
