import jax
import numpy as np
import pytest

from ctd_jax.zoo.ctd.experiment import CtdExperiment
from helpers import observe, settings

torch = pytest.importorskip("torch")
Game = pytest.importorskip("reference").Game
KEY = jax.random.key(0)
FEW = {"compose.rounds": 4, "compose.targets": 3, "game.distractors": 4}


def tensor(array):
    return torch.tensor(np.asarray(array))


def in_torch_order(params):
    """Lists Flax parameters, or their gradients, in the order and layout of the reference's."""
    arrays = []
    for agent in ("sender", "receiver"):
        encoder = params[agent]["encoder"]
        for layer in range(sum(name.startswith("Convolution") for name in encoder)):
            norm = encoder[f"BatchNorm_{layer}"]
            arrays += [encoder[f"Convolution_{layer}"]["kernel"].transpose(3, 2, 0, 1), norm["scale"], norm["bias"]]
        for name in ("hidden", "latent"):
            arrays += [encoder[name]["kernel"].T, encoder[name]["bias"]] if name in encoder else []
    return [*arrays, params["channel"]["words"]]


def random_weights(rng, leaf):
    return rng.normal(0, np.prod(leaf.shape[:-1]) ** -0.5, leaf.shape).astype("f")


@pytest.mark.parametrize("name", ["thing:paper", "thing", "mnist:paper", "mnist"])
def test_loss_gradients_and_a_codebook_update_agree_with_pytorch(monkeypatch, name):
    config = settings(name, FEW)
    experiment = CtdExperiment(config)
    world, learner = experiment.composite.world, experiment.composite.learner
    stimuli, sampler = jax.device_put((world.stimuli, experiment.composite.samplers["train"]))
    rounds, blend = jax.jit(learner.draw)(KEY, sampler)[1], 0.7 if config.training.pooled else 1.0
    rng = np.random.default_rng(0)
    params = jax.tree.map(lambda leaf: random_weights(rng, leaf), experiment.single.variable_shapes["params"])
    stats = jax.tree.map(lambda leaf: np.zeros(leaf.shape, "f"), experiment.single.variable_shapes["stats"])
    stats["channel"]["usage"][:] = np.geomspace(1e-6, 1e-3, len(world.concepts))

    def loss(params):
        variables = {"params": params, "stats": stats}
        outcome = learner.game.apply(variables, stimuli, rounds, learner.length, blend, True, mutable="stats")[0]
        revised = learner.game.apply(
            variables, outcome.latents, outcome.message, 0.0, method="revise", rngs=KEY, mutable=True
        )
        return (outcome.task_loss + outcome.channel_loss).mean(), revised[1]

    # Both sides take each word's nearest latent as its anchor, in place of a random one.
    monkeypatch.setattr(jax.random, "categorical", lambda key, logits: logits.argmax(axis=-1))
    monkeypatch.setattr(torch, "multinomial", lambda chances, count: chances.topk(count).indices)
    # Both run in double precision. In single, rounding may tip a ReLU or a maximum, which moves gradients by 1e-3.
    with jax.enable_x64():
        params, stats = jax.tree.map(np.float64, (params, stats))
        (ours, revised), gradients = jax.device_get(jax.jit(jax.value_and_grad(loss, has_aux=True))(params))

    inputs = [tensor(observe(world, view.observations, training=True)).double() for view in rounds]
    game = Game(config, inputs[0].shape[1:], len(world.concepts)).double()
    for parameter, array in zip(game.parameters(), in_torch_order(params), strict=True):
        parameter.data.copy_(tensor(array))
    game.channel.usage.copy_(tensor(stats["channel"]["usage"]))
    if config.training.pooled:
        masks = map(tensor, (rounds.sender.targets, rounds.receiver.targets, rounds.receiver.distractors))
        theirs, latents, ids = game.pooled_loss(inputs, tuple(masks), learner.length, blend)
    else:
        by_round = [images.unflatten(0, (-1, config.compose.rounds)).transpose(0, 1) for images in inputs]
        theirs, latents, ids = game.private_loss(*by_round, learner.length)
    theirs.backward()
    game.channel.revise(latents, ids)

    assert ours == pytest.approx(theirs.item(), abs=1e-4, rel=0)
    for parameter, gradient in zip(game.parameters(), in_torch_order(gradients), strict=True):
        np.testing.assert_allclose(gradient, parameter.grad, atol=1e-4, rtol=0)
    assert abs(game.channel.words - game.channel.project(tensor(params["channel"]["words"]))).max() > 0.01
    np.testing.assert_allclose(revised["params"]["channel"]["words"], game.channel.words.detach(), atol=1e-4)
    np.testing.assert_allclose(revised["stats"]["channel"]["usage"], game.channel.usage, atol=1e-7)
